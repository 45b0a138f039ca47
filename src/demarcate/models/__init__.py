"""The two model families, each a flat parameter vector with named views, and their starts."""

"""Settings, each declared once for Python, the command line, the studio and the model file.

Nothing here imports a numerical library, so that `demarcate fit --help` answers at once.
"""

"""`python -m demarcate` runs the command line."""

from demarcate.cli import main

if __name__ == "__main__":
    main()

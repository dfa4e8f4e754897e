"""Lets `python -m quantfuzz` run the command line."""

import sys

from quantfuzz.cli import main

if __name__ == "__main__":
    sys.exit(main())

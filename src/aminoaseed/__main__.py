"""python -m aminoaseed COMMAND ..."""

import sys

from aminoaseed.commands import main

if __name__ == "__main__":
    sys.exit(main())

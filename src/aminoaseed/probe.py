"""python -m aminoaseed.probe --tokenizer T --task TASK.csv [key=value ...]"""

import sys

from aminoaseed.commands import main

if __name__ == "__main__":
    sys.exit(main(["probe", *sys.argv[1:]]))

"""Write the chains of structure files as JSON Lines, the input of the adapters. Run it where aminoaseed is installed.

Every model then receives exactly the residues that the benchmark reads.

    python scripts/adapters/write_chains.py SUITE -o chains.jsonl
"""

import argparse
import json
import sys
from pathlib import Path

import numpy as np

from aminoaseed.structures.io.inputs import find_structure_files
from aminoaseed.structures.io.streaming import read_structures
from aminoaseed.utils.console import track_progress
from aminoaseed.utils.files import write_atomically


def main() -> int:
    """Convert the files on the command line, and return 1 if any could not be read."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("inputs", nargs="+", help="structure files, directories or archives")
    parser.add_argument("-o", "--output", type=Path, required=True, help="a new .jsonl file")
    arguments = parser.parse_args()
    if arguments.output.exists():
        parser.error(f"{arguments.output} exists; remove it or choose another path")
    failures: dict[Path, str] = {}
    structures = read_structures(find_structure_files(arguments.inputs), failures)
    with write_atomically(arguments.output) as temporary_path, temporary_path.open("w", encoding="utf-8") as file:
        for structure in track_progress(structures, "Reading"):
            for chain in structure.chains:
                record = {
                    "name": chain.name,
                    "chain_id": chain.chain_id,
                    "source": str(structure.path),
                    "sequence": chain.sequence,
                    "residue_numbers": chain.residue_numbers,
                    "insertion_codes": chain.insertion_codes,
                    "coords": chain.coords.astype(float).round(3),
                }
                file.write(json.dumps(record, default=np.ndarray.tolist) + "\n")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())

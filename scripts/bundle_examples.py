"""Rebuild src/aminoaseed/examples from Debian's theseus-examples.

apt-get download theseus-examples && dpkg -x theseus-examples*.deb unpacked
python scripts/bundle_examples.py unpacked/usr/share/doc/theseus/examples
"""

import gzip
import sys
from pathlib import Path

from aminoaseed.data.splitting import Kmers, extract_kmers, find_near_duplicates
from aminoaseed.structures.examples import EXAMPLES
from aminoaseed.structures.io.reading import read_structure

FAMILY_NAMES = {"ldh": "dehydrogenase", "trypsins": "protease", "cytochromes": "cytochrome"}
MAX_PROTEIN_COUNT = 45
MAX_CONFORMER_COUNT = 10
MIN_B_FACTOR_STD = 1


def is_backbone_record(line: str) -> bool:
    """Return whether `line` is the PDB record of an N, CA, C or O atom outside water."""
    return line.startswith(("ATOM", "HETATM")) and line[12:16].strip() in ("N", "CA", "C", "O") and "HOH" not in line


def write_backbone(source_path: Path, family: str) -> None:
    """Copy the backbone of the first model of `source_path` to the directory of `family`."""
    first_model = gzip.decompress(source_path.read_bytes()).decode().partition("ENDMDL")[0]
    records = [line[:78] for line in first_model.splitlines() if is_backbone_record(line)]
    text = "\n".join([*records, "END", ""])
    output_path = EXAMPLES / family / source_path.name.lower()
    output_path.parent.mkdir(parents=True, exist_ok=True)
    output_path.write_bytes(gzip.compress(text.encode(), mtime=0))


def find_matching_protein(kmers: Kmers, kmers_by_path: dict[Path, Kmers]) -> Path | None:
    """Return the first path of `kmers_by_path` whose sequence is a near-duplicate of `kmers`, or None."""
    for path, other_kmers in kmers_by_path.items():
        if find_near_duplicates([kmers], [other_kmers])[0]:
            return path
    return None


def bundle_family(source_directory: Path, family: str) -> list[str]:
    """Write distinct proteins, and a second conformer for some of them. Return the rows of the table of pairs."""
    kmers_by_path: dict[Path, Kmers] = {}
    conformers: dict[Path, Path] = {}
    for path in sorted(source_directory.glob("*.pdb.gz")):
        chain = read_structure(path).chains[0]
        if chain.b_factors.std() < MIN_B_FACTOR_STD:
            continue
        kmers = extract_kmers(chain)
        match = find_matching_protein(kmers, kmers_by_path)
        if match is None:
            if len(kmers_by_path) < MAX_PROTEIN_COUNT:
                kmers_by_path[path] = kmers
            continue
        is_other_entry = path.name[:5] != match.name[:5]
        if is_other_entry and len(conformers) < MAX_CONFORMER_COUNT:
            conformers.setdefault(match, path)
    for path in [*kmers_by_path, *conformers.values()]:
        write_backbone(path, family)
    return [f"{family}/{first.name},{family}/{second.name}".lower() for first, second in conformers.items()]


def main(source_directory: Path) -> None:
    """Write every family of `source_directory`, and `pairs.csv`."""
    rows = ["first,second"]
    for source_name, family in FAMILY_NAMES.items():
        rows += bundle_family(source_directory / source_name, family)
    (EXAMPLES / "pairs.csv").write_text("\n".join(rows) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))

"""The experimental structures that are bundled with the package."""

from pathlib import Path

from aminoaseed.structures.chain import Chain
from aminoaseed.structures.io.reading import read_structure

EXAMPLES = Path(__file__).parents[1] / "examples"


def example_files() -> list[Path]:
    """Return the sorted paths of the bundled files. The parent directory of each names its protein family."""
    return sorted(EXAMPLES.glob("*/*.pdb.gz"))


def example_chains(count: int) -> list[Chain]:
    """Return `count` bundled chains, sampled at regular intervals from `example_files()`."""
    files = example_files()
    return [read_structure(path).chains[0] for path in files[:: len(files) // count][:count]]

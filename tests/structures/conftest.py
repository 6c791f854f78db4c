import pytest
from structure_support import load_sample_chain, write_records

from aminoaseed.structures.io.options import ReadOptions
from aminoaseed.structures.io.reading import read_structure


@pytest.fixture
def chain():
    return load_sample_chain()


@pytest.fixture
def peptide(chain):
    return chain[:12]


@pytest.fixture
def read_records(tmp_path):
    """Return a function that writes lists of lines to a file and reads it as a `Structure`."""

    def read(*parts, name="x.pdb", **options):
        return read_structure(write_records(tmp_path / name, *parts), options=ReadOptions(**options))

    return read

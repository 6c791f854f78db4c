import pytest
from support import list_sample_files

from aminoaseed.search.indexing import build_index


@pytest.fixture(scope="session")
def example_index(tmp_path_factory):
    directory = tmp_path_factory.mktemp("search") / "index"
    build_index(list_sample_files(), directory, threads=1, device="cpu")
    return directory

import os

import numpy as np
import pytest
import torch

from aminoaseed import InputError
from aminoaseed.utils.pickle_stubs import convert_stub
from aminoaseed.utils.safe_pickle import PickleStub, load_torch_file


class DirectoryCreatingPickle:
    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


@pytest.mark.parametrize("use_zip", [True, False])
def test_load_torch_file_returns_tensors_and_runs_no_code(tmp_path, use_zip):
    content = {"weight": torch.nn.Parameter(torch.eye(2)), "object": DirectoryCreatingPickle(tmp_path / "created")}
    torch.save(content, tmp_path / "file.pt", _use_new_zipfile_serialization=use_zip)
    loaded = load_torch_file(tmp_path / "file.pt")
    assert torch.equal(loaded["weight"], torch.eye(2))
    assert isinstance(loaded["object"], PickleStub)
    assert not (tmp_path / "created").exists()


@pytest.mark.parametrize("use_zip", [True, False])
def test_load_torch_file_rejects_every_truncation(tmp_path, use_zip):
    path = tmp_path / "file.pt"
    torch.save({"weight": torch.eye(4)}, path, _use_new_zipfile_serialization=use_zip)
    content = path.read_bytes()
    for byte_count in range(0, len(content) - 1, 13):
        path.write_bytes(content[:byte_count])
        with pytest.raises(InputError, match="corrupt"):
            load_torch_file(path)


def test_load_torch_file_detects_a_changed_weight(tmp_path):
    path = tmp_path / "file.pt"
    torch.save(torch.full((64,), 7, dtype=torch.uint8), path)
    path.write_bytes(path.read_bytes().replace(bytes([7] * 64), bytes([8] * 64)))
    with pytest.raises(InputError, match="wrong checksum"):
        load_torch_file(path)


@pytest.mark.parametrize("protocol", [2, 4])
@pytest.mark.parametrize(
    "value",
    [np.float32(1.5), np.str_(""), np.str_("ab"), np.arange(6).reshape(2, 3).T, np.array(["a", ""]), np.empty(0)],
    ids=repr,
)
def test_convert_stub_rebuilds_numpy_values(tmp_path, protocol, value):
    torch.save(value, tmp_path / "file.pt", pickle_protocol=protocol)
    np.testing.assert_array_equal(convert_stub(load_torch_file(tmp_path / "file.pt")), value)

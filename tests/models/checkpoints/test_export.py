import json

import pytest
import torch
from models.model_support import DESIGNS, build_example_batch, build_network
from safetensors.torch import load_file, save_file

from aminoaseed import InputError
from aminoaseed.models.checkpoints.export import DESCRIPTION, WEIGHTS, read_export, write_export
from aminoaseed.utils.errors import DivergenceError


@pytest.mark.parametrize("targets", DESIGNS, ids="-".join)
def test_export_reproduces_the_network(tmp_path, targets):
    network = build_network(*targets)
    batch = build_example_batch(30)
    network(batch)  # Changes the running state of some quantizers.
    write_export(tmp_path / "export", network, 1, {"loss": 2.0})
    saved = read_export(tmp_path / "export")
    assert saved.validation == {"loss": 2.0}
    torch.testing.assert_close(saved.network(batch), network.eval()(batch))


def test_float16_export_rounds_parameters_and_keeps_buffers(tmp_path):
    network = build_network(export_dtype="float16")
    write_export(tmp_path / "export", network, 1, {})
    assert load_file(tmp_path / "export" / WEIGHTS)["encoder.offsets"].dtype == torch.float16
    loaded = read_export(tmp_path / "export").network
    torch.testing.assert_close(loaded.encoder.offsets, network.encoder.offsets.half().float(), rtol=0, atol=0)
    assert torch.equal(loaded.quantizer.basis, network.quantizer.basis)


def test_weight_that_overflows_is_not_exported(tmp_path):
    network = build_network(export_dtype="float16").requires_grad_(False)
    network.encoder.offsets[0, 0] = 1e6
    with pytest.raises(DivergenceError, match=r"encoder\.offsets"):
        write_export(tmp_path / "export", network, 1, {})
    assert not list(tmp_path.iterdir())


def test_modified_weights_and_newer_format_are_rejected(tmp_path):
    directory = tmp_path / "export"
    write_export(directory, build_network(), 1, {})
    weights = {name: tensor + 1 for name, tensor in load_file(directory / WEIGHTS).items()}
    save_file(weights, directory / WEIGHTS)
    with pytest.raises(InputError, match="is corrupt"):
        read_export(directory)
    description = json.loads((directory / DESCRIPTION).read_text())
    (directory / DESCRIPTION).write_text(json.dumps(description | {"format_version": 99}))
    with pytest.raises(InputError, match="upgrade aminoaseed"):
        read_export(directory)

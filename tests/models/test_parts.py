"""Custom components, written as a user would write them."""

import sys
from dataclasses import dataclass
from types import ModuleType
from typing import Literal

import pytest
import torch
from models.model_support import build_config, build_example_batch, build_network, crop_chains
from torch import nn

from aminoaseed import InputError, load_tokenizer
from aminoaseed.models.autoencoder import Autoencoder
from aminoaseed.models.checkpoints.export import write_export
from aminoaseed.models.outputs import sum_masked_loss
from aminoaseed.models.parts import Decoded, Decoder, Encoder, Quantizer
from aminoaseed.models.quantizers.codebook import VanillaQuantizer
from aminoaseed.models.registry import validate_components
from aminoaseed.structures.superposition import compute_superposed_rmsd


@dataclass(frozen=True)
class AtomOptions:
    atoms: tuple[int, ...] = (1,)
    frame: Literal["centered", "input"] = "centered"
    scale: float | None = None


class AtomEncoder(Encoder):
    options_type = AtomOptions

    def __init__(self, config, code_width):
        super().__init__(config, code_width)
        self.projection = nn.Linear(3 * len(self.options.atoms), code_width)

    def augment_batch(self, batch):
        return batch._replace(coords=2 * batch.coords)

    def transform_batch(self, batch):
        centroids = batch.layout.average_by_chain(batch.coords[:, 1])
        return batch._replace(coords=batch.coords - centroids[batch.layout.chain_index, None])

    def forward(self, batch):
        return self.projection(batch.coords[:, self.options.atoms].flatten(1))


class RadiusDecoder(Decoder):
    loss_names = ("radius",)
    reconstructs_backbone = False

    def decode(self, vectors, layout):
        return Decoded(None, vectors)

    def compute_losses(self, decoded, batch):
        return {"radius": sum_masked_loss(batch.coords[:, 1].norm(dim=1), batch.layout.mask)}


class LengthsDecoder(Decoder):
    def __init__(self, config, code_width):
        super().__init__(config, code_width)
        self.to_states = nn.Linear(code_width, config.width)
        self.to_atoms = nn.Linear(config.width, 9)

    def forward(self, vectors, lengths):
        states = self.to_states(torch.cat([chain.cumsum(0) for chain in vectors.split(lengths)]))
        return Decoded(self.to_atoms(states).view(-1, 3, 3), states)


class CosineQuantizer(VanillaQuantizer):
    def assign(self, latents, codebook):
        return torch.cosine_similarity(latents[:, None], codebook, dim=2).argmax(1)


class DivergentQuantizer(VanillaQuantizer):
    def forward(self, latents):
        quantized = super().forward(latents)
        return quantized._replace(tokens=(quantized.tokens + 1) % self.config.codes)


class RegularizedQuantizer(VanillaQuantizer):
    loss_names = (*Quantizer.loss_names, "norm")

    def forward(self, latents):
        quantized = super().forward(latents)
        return quantized._replace(losses=quantized.losses | {"norm": latents.square().mean()})


@pytest.fixture(autouse=True)
def register_custom_module(monkeypatch):
    module = ModuleType("custom")
    vars(module).update(globals())
    monkeypatch.setitem(sys.modules, "custom", module)


def export_tokenizer(network, directory):
    write_export(directory / "export", network, 0, {})
    return load_tokenizer(directory / "export", device="cpu")


def test_losses_see_the_encoder_frame_and_only_training_is_augmented():
    network = build_network("custom:AtomEncoder", "vanilla", "custom:RadiusDecoder")
    batch = build_example_batch(30)
    ca = batch.coords[:, 1]
    expected_radius = float((ca - ca.mean(0)).norm(dim=1).mean())
    assert float(network.eval()(batch).losses["radius"].mean) == pytest.approx(expected_radius, rel=1e-5)
    assert float(network.train()(batch).losses["radius"].mean) == pytest.approx(2 * expected_radius, rel=1e-5)
    assert not network.decodes_tokens
    assert not any(name.startswith("losses.") for name in network.state_dict())


def test_export_of_custom_components_gives_the_training_tokens_and_backbone(tmp_path):
    network = build_network("custom:AtomEncoder", "custom:CosineQuantizer", "custom:LengthsDecoder").eval()
    expected = network(build_example_batch(40, 25))
    assert {"distance", "binned_direction", "inverse_folding"} < expected.losses.keys()
    assert len(expected.tokens.unique()) > 5
    tokenizer = export_tokenizer(network, tmp_path)
    encodings = tokenizer.encode(crop_chains(40, 25))
    assert [token for encoding in encodings for token in encoding.tokens] == expected.tokens.tolist()
    for chain, backbone in zip(tokenizer.decode(encodings), expected.backbone.split([40, 25]), strict=True):
        assert compute_superposed_rmsd(chain.coords[:, :3].reshape(-1, 3), backbone.flatten(0, 1)) < 1e-3


def test_forward_override_is_rejected_only_if_its_tokens_differ():
    batch = build_example_batch(20)
    assert "norm" in build_network("geometric", "custom:RegularizedQuantizer")(batch).losses
    with pytest.raises(InputError, match=r"DivergentQuantizer\.forward returns other tokens"):
        build_network("geometric", "custom:DivergentQuantizer")(batch)


def test_subclass_does_not_inherit_static_shape_support():
    assert build_network("geometric", "vanilla").supports_static_shapes
    assert not build_network("geometric", "custom:CosineQuantizer").supports_static_shapes


def test_loss_weights_are_validated_against_the_declared_names():
    config = build_config("geometric", "custom:RegularizedQuantizer", "custom:RadiusDecoder")
    weights = {"radius": 3, "norm": 0.1, "commitment": 0.5, "direction": 1.0, "distance": 2.0}
    assert validate_components(config, weights) == ["distance"]
    with pytest.raises(InputError, match=r"loss\.raduis.*radius"):
        validate_components(config, {"raduis": 1})
    with pytest.raises(InputError, match="at least 0"):
        validate_components(config, {"radius": -1})


def test_options_may_be_strings_lists_and_null():
    config = build_config("custom:AtomEncoder")
    config.encoder.options = {"atoms": [0, 2], "frame": "input", "scale": 2}
    assert Autoencoder(config).encoder.options == AtomOptions((0, 2), "input", 2.0)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"atom": [1]}, "unknown key model.encoder.options.atom. Did you mean atoms"),
        ({"atoms": 1}, "expected a list in which each item is an integer"),
        ({"atoms": [True]}, "atoms cannot be"),
        ({"frame": "global"}, "one of centered, input"),
        ({"scale": "2"}, "a number or null"),
    ],
)
def test_invalid_option_is_named(options, message):
    config = build_config("custom:AtomEncoder")
    config.encoder.options = options
    with pytest.raises(InputError, match=message):
        validate_components(config)


@pytest.mark.parametrize(
    ("target", "message"),
    [
        ("geometrik", "Did you mean geometric"),
        ("custom:RadiusDecoder", "not a subclass"),
        ("never_imported:Encoder", "--import never_imported"),
    ],
)
def test_invalid_target_is_named(target, message):
    with pytest.raises(InputError, match=message):
        validate_components(build_config(target))

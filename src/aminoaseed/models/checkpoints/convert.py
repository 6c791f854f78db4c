"""Conversion of the authors' DeepSpeed checkpoints and of ESM3's structure encoder."""

from pathlib import Path

from einops import rearrange
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor

from aminoaseed.models.checkpoints.export import SavedAutoencoder, build_autoencoder, compute_fingerprint
from aminoaseed.models.config import DecoderConfig, EncoderConfig, ModelConfig, QuantizerConfig
from aminoaseed.models.losses.reconstruction import PAIR_CLASS_COUNT
from aminoaseed.utils.errors import InputError, wrap_errors
from aminoaseed.utils.safe_pickle import load_torch_file

StateDict = dict[str, Tensor]
_OFFSET_TABLE = "relative_positional_embedding.embedding.weight"
# No shape determines the number of decoder heads. Both released checkpoints have heads of this width.
_DECODER_HEAD_WIDTH = 64


def convert_checkpoint(path: Path, source: StateDict | None = None) -> SavedAutoencoder:
    """Convert a published checkpoint to an autoencoder.

    Args:
        path: The checkpoint file.
        source: The result of `read_tensors(path)`, if the caller already has it.

    Returns:
        The network, which has no decoder if the file is ESM3's encoder.
    """
    if source is None:
        source = read_tensors(path)
    with wrap_errors(path, "a tensor is missing or has the wrong shape", KeyError, IndexError, RuntimeError):
        if _OFFSET_TABLE in source and "codebook.embeddings" in source:
            weights = _convert_encoder(source) | {"quantizer.codes": source["codebook.embeddings"]}
        elif f"model.encoder.{_OFFSET_TABLE}" in source:
            model = _select_prefix(source, "model.")
            weights = _convert_encoder(_select_prefix(model, "encoder."))
            weights |= _convert_quantizer(_select_prefix(model, "quantizer."))
            weights |= _convert_decoder(model)
        else:
            raise InputError("the file holds no weights of a supported tokenizer")
        weights = {name: tensor.float().contiguous() for name, tensor in weights.items()}
        config = _infer_config(weights)
        network = build_autoencoder(config, weights, has_decoder="decoder.norm.weight" in weights)
    return SavedAutoencoder(network, compute_fingerprint(config, weights))


def read_tensors(path: Path) -> StateDict:
    """Return the named tensors in the safetensors or PyTorch file at `path`, without running code from it."""
    with wrap_errors(path, "the file is corrupt", SafetensorError), path.open("rb") as file:
        if file.read(9)[8:] == b"{":
            return load_file(path)
    content = load_torch_file(path)
    if not isinstance(content, dict):
        return {}
    for key in ("module", "state_dict", "model_state_dict"):
        if isinstance(content.get(key), dict):
            content = content[key]
            break
    return {str(name): value for name, value in content.items() if isinstance(value, Tensor)}


def _select_prefix(weights: StateDict, prefix: str) -> StateDict:
    return {name.removeprefix(prefix): tensor for name, tensor in weights.items() if name.startswith(prefix)}


def _rename_layers(weights: StateDict, prefix: str, layers: dict[str, str]) -> StateDict:
    """Return the weight and any bias of each key of `layers`, renamed to `prefix` and its value."""
    return {
        f"{prefix}{new_name}.{suffix}": tensor
        for source_name, new_name in layers.items()
        for suffix, tensor in _select_prefix(weights, f"{source_name}.").items()
    }


def _split_blocks(weights: StateDict, prefix: str) -> list[StateDict]:
    indices = {name.partition(".")[0] for name in _select_prefix(weights, prefix)}
    return [_select_prefix(weights, f"{prefix}{index}.") for index in range(len(indices))]


def _convert_feed_forward(block: StateDict, prefix: str) -> StateDict:
    converted = _rename_layers(block, prefix, {"ffn.0": "norm", "ffn.3": "down"})
    for suffix, tensor in _select_prefix(block, "ffn.1.").items():
        converted[f"{prefix}gate.{suffix}"], converted[f"{prefix}up.{suffix}"] = tensor.chunk(2)
    return converted


def _convert_encoder(source: StateDict) -> StateDict:
    converted = {"encoder.offsets": source[_OFFSET_TABLE]} | _rename_layers(
        source, "encoder.", {"pre_vq_proj": "to_latent"}
    )
    for index, block in enumerate(_split_blocks(source, "transformer.blocks.")):
        converted |= _convert_feed_forward(block, f"encoder.blocks.{index}.feed_forward.")
        prefix, attention = f"encoder.blocks.{index}.attention.", _select_prefix(block, "geom_attn.")
        converted |= _rename_layers(attention, prefix, {"s_norm": "norm", "out_proj": "output"})
        converted[f"{prefix}output.weight"] = rearrange(attention["out_proj.weight"], "d (h xyz) -> d (xyz h)", xyz=3)
        for term in ("rotation", "distance"):
            converted[f"{prefix}{term}_scale"] = attention[f"{term}_scale_per_head"]
        for suffix, tensor in _select_prefix(attention, "proj.").items():
            # The five source vectors are query and key direction, value, query and key point.
            vectors = rearrange(tensor, "(five h xyz) ... -> xyz five h ...", five=5, xyz=3)
            converted[f"{prefix}query.{suffix}"] = vectors[:, [0, 3]].flatten(0, 2)
            converted[f"{prefix}key_value.{suffix}"] = vectors[:, [1, 4, 2]].flatten(0, 2)
    return converted


def _convert_quantizer(source: StateDict) -> StateDict:
    projection = _rename_layers(source, "quantizer.", {"linear_proj": "projection"})
    return projection | {"quantizer.basis" if projection else "quantizer.codes": source["codebook.weight"]}


def _convert_decoder(model: StateDict) -> StateDict:
    """Convert the decoder and its heads, except the pLDDT and PAE outputs, which no loss trained."""
    layers = {
        "decoder.post_vq_proj": "decoder.from_code",
        "decoder.decoder_stack.norm": "decoder.norm",
        "decoder.affine_output_projection.ffn1": "decoder.frames.hidden",
        "decoder.affine_output_projection.norm": "decoder.frames.norm",
        "decoder.affine_output_projection.proj": "decoder.frames.output",
        "decoder.pairwise_classification_head.downproject": "losses.to_pair",
        "decoder.pairwise_classification_head.linear1": "losses.pair_head.hidden",
        "decoder.pairwise_classification_head.norm": "losses.pair_head.norm",
        "decoder.pairwise_classification_head.linear2": "losses.pair_head.output",
        "inverse_folding_head.dense": "losses.sequence_head.hidden",
        "inverse_folding_head.norm": "losses.sequence_head.norm",
        "inverse_folding_head.output": "losses.sequence_head.output",
    }
    converted = _rename_layers(model, "", layers)
    trained_row_counts = {
        "decoder.frames.output.weight": 9,
        "decoder.frames.output.bias": 9,
        "losses.pair_head.output.weight": PAIR_CLASS_COUNT,
    }
    converted |= {name: converted[name][:row_count] for name, row_count in trained_row_counts.items()}
    attention_layers = {
        "attn.layernorm_qkv.0": "norm",
        "attn.layernorm_qkv.1": "query_key_value",
        "attn.q_ln": "query_norm",
        "attn.k_ln": "key_norm",
        "attn.out_proj": "output",
    }
    for index, block in enumerate(_split_blocks(model, "decoder.decoder_stack.blocks.")):
        converted |= _rename_layers(block, f"decoder.blocks.{index}.attention.", attention_layers)
        converted |= _convert_feed_forward(block, f"decoder.blocks.{index}.feed_forward.")
    return converted


def _infer_config(converted: StateDict) -> ModelConfig:
    is_reparameterized = "quantizer.basis" in converted
    codebook_size, code_width = converted["quantizer.basis" if is_reparameterized else "quantizer.codes"].shape
    config = ModelConfig(
        EncoderConfig(
            width=converted["encoder.offsets"].shape[1],
            heads=len(converted["encoder.blocks.0.attention.rotation_scale"]),
            blocks=len(_split_blocks(converted, "encoder.blocks.")),
        ),
        QuantizerConfig("reparameterized" if is_reparameterized else "vanilla", codebook_size, code_width),
    )
    if "decoder.norm.weight" in converted:
        width = len(converted["decoder.norm.weight"])
        blocks = len(_split_blocks(converted, "decoder.blocks."))
        config.decoder = DecoderConfig(width=width, heads=max(1, width // _DECODER_HEAD_WIDTH), blocks=blocks)
        config.pair_width = len(converted["losses.to_pair.weight"])
    return config

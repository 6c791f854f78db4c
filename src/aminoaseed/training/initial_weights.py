"""Initialization of a run from the weights of a trained tokenizer (`init_from`)."""

import logging
from dataclasses import asdict

from aminoaseed.models.autoencoder import Autoencoder
from aminoaseed.models.checkpoints.export import SavedAutoencoder
from aminoaseed.utils.config import find_config_differences
from aminoaseed.utils.errors import InputError, wrap_errors

_GEOMETRY_CODEBOOK = "geometry_codebook"
# These change the meaning of the weights without necessarily changing a name or a shape.
_MATCHING_KEYS = ("model.encoder.target:", "model.quantizer.target:", "model.decoder.target:", "model.decoder.heads:")
_MAX_LISTED_KEY_COUNT = 6
logger = logging.getLogger(__name__)


def load_initial_weights(source: str) -> SavedAutoencoder:
    """Load the network of `source`: a shipped tokenizer, a run, an export or a released checkpoint."""
    from aminoaseed.tokenizers.registry import load_tokenizer
    from aminoaseed.tokenizers.trained import TrainedTokenizer

    with wrap_errors("init_from"):
        tokenizer = load_tokenizer(source, device="cpu")
        if not isinstance(tokenizer, TrainedTokenizer):
            raise InputError(f"{source} is not a trained autoencoder, so it has no weights to start from")
    return SavedAutoencoder(tokenizer.module.autoencoder, tokenizer.info.id)


def copy_initial_weights(source: Autoencoder, target: Autoencoder) -> None:
    """Copy the weights of `source` into `target`.

    The decoder keeps its random weights if `source` has none, and the geometry codebook is copied only if both
    networks have one.

    Raises:
        InputError: A component or the shape of a weight differs. The message names the weight and the config keys.
    """
    differences = find_config_differences({"model": asdict(source.config)}, {"model": asdict(target.config)}, {})
    source_weights = source.state_dict()
    target_weights = target.state_dict()
    names = list(source_weights | target_weights)
    if source.geometry_codebook is None or target.geometry_codebook is None:
        names = [name for name in names if name != _GEOMETRY_CODEBOOK]
    if not source.has_decoder:
        logger.info("init_from has no decoder, so the decoder starts from random weights.")
        names = [name for name in names if not name.startswith(("decoder.", "losses."))]
        differences = [difference for difference in differences if not difference.startswith("model.decoder.")]

    mismatches = []
    for name in names:
        source_shape = list(source_weights[name].shape) if name in source_weights else "absent"
        target_shape = list(target_weights[name].shape) if name in target_weights else "absent"
        if source_shape != target_shape:
            mismatches.append(f"the weight {name} is {source_shape} there and {target_shape} in this run")
    if mismatches or any(difference.startswith(_MATCHING_KEYS) for difference in differences):
        details = "; ".join(mismatches[:1] + differences[:_MAX_LISTED_KEY_COUNT])
        raise InputError(
            f"init_from does not match the model: {details}. Set these keys to the first value of each pair, "
            "or omit --config to use the tokenizer's own model."
        )
    target.load_state_dict(target_weights | {name: source_weights[name] for name in names})

"""Reconstructions to view in W&B. They use bundled chains, so they compare across runs and disclose no user data."""

from aminoaseed.structures.examples import example_chains
from aminoaseed.structures.io.writing import format_pdb
from aminoaseed.structures.superposition import superimpose_chain
from aminoaseed.tokenizers.base import Tokenizer

_CHAIN_COUNT = 3


def build_reconstruction_overlays(tokenizer: Tokenizer) -> dict[str, str]:
    """Return PDB texts by caption, each with a chain and its reconstruction; none if `tokenizer` cannot decode."""
    decoder = tokenizer if tokenizer.info.decodes else tokenizer.codec
    if decoder is None:
        return {}
    originals = example_chains(_CHAIN_COUNT)
    reconstructions = decoder.decode(decoder.encode(originals))
    overlays = {}
    for original, reconstruction in zip(originals, reconstructions, strict=True):
        if len(reconstruction) != len(original):
            continue
        superimposed = superimpose_chain(reconstruction, original)
        caption = f"{original.name}: A is the original, B its reconstruction"
        overlays[caption] = format_pdb(original.replace(chain_id="A"), superimposed.replace(chain_id="B"))
    return overlays

"""Empirical tests of what a tokenizer's output depends on."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from aminoaseed.structures.chain import Chain
from aminoaseed.structures.examples import example_chains
from aminoaseed.structures.superposition import compute_superposed_rmsd
from aminoaseed.tokenizers.base import Tokenizer
from aminoaseed.tokenizers.encoding import Encoding
from aminoaseed.tokenizers.validation import find_covered_positions

_MAX_CHANGED_FRACTION = 0.01
"""The fraction of residues whose output may change through ties and rounding."""
_RELATIVE_VECTOR_TOLERANCE = 0.02
_MAX_DECODING_DIFFERENCE = 0.1
"""The RMSD in Å by which two decodings of the same tokens may differ."""
_CHECK_CHAIN_COUNT = 4
_ROTATION_VECTOR = (0.9, -1.3, 0.4)
_TRANSLATION = 25


@dataclass(frozen=True)
class CheckReport:
    """Hold the result of `check_tokenizer`: phrases that describe the tokenizer, and one sentence for each defect."""

    properties: list[str]
    violations: list[str]


def check_tokenizer(tokenizer: Tokenizer) -> CheckReport:
    """Exercise every capability that `tokenizer` declares on bundled chains.

    Raises:
        InputError: If an output has the wrong type, shape or range.
    """
    properties = _describe_capabilities(tokenizer)
    if not tokenizer.info.reads_structures:
        return CheckReport([*properties, "is a token file, whose rows `bench` checks against the structures"], [])
    chains = example_chains(_CHECK_CHAIN_COUNT)
    encodings = tokenizer.encode(chains)
    if not any(map(len, encodings)):
        return CheckReport(properties, ["Its encoding of every bundled chain is empty."])
    reads_sequence = depends_on_sequence(tokenizer, chains)
    properties.append("sees the sequence" if reads_sequence else "does not see the sequence")
    violations = find_invariance_violations(tokenizer, chains)
    without_b_factors = tokenizer.encode([chain.replace(b_factors=None) for chain in chains])
    if not violations and compute_changed_fraction(encodings, without_b_factors) > _MAX_CHANGED_FRACTION:
        violations.append("Its output depends on B-factors, which are the labels of some benchmark tasks.")
    # The validation of each output raises an error if an irregular chain gives NaN or the wrong number of rows.
    tokenizer.encode(_create_irregular_chains(chains[0]))
    tokenizer.check_training_tokens(chains)
    if tokenizer.info.has_latents:
        tokenizer.latents(chains)
    if tokenizer.info.decodes:
        violations += _find_decoder_violations(tokenizer, chains, encodings)
    return CheckReport(properties, violations)


def find_invariance_violations(tokenizer: Tokenizer, chains: Sequence[Chain]) -> list[str]:
    """Describe each way in which the output of `tokenizer` on `chains` changes although the structures do not."""
    expected = tokenizer.encode(chains)
    changed_fraction = compute_changed_fraction(expected, tokenizer.encode(chains))
    if changed_fraction > _MAX_CHANGED_FRACTION:
        return [
            f"{changed_fraction:.0%} of its output changes from one call to the next; disable dropout and sampling."
        ]
    encodings_by_condition = {
        "when chains are encoded one by one; mask the padding": [tokenizer.encode([chain])[0] for chain in chains],
        "when the order of the chains is reversed": tokenizer.encode(chains[::-1])[::-1],
        "when a structure is moved and rotated": tokenizer.encode([_apply_rigid_transform(chain) for chain in chains]),
    }
    violations = []
    for condition, actual in encodings_by_condition.items():
        changed_fraction = compute_changed_fraction(expected, actual)
        if changed_fraction > _MAX_CHANGED_FRACTION:
            violations.append(f"{changed_fraction:.0%} of its output changes {condition}.")
    return violations


def depends_on_sequence(tokenizer: Tokenizer, chains: Sequence[Chain]) -> bool:
    """Return whether the output of `tokenizer` changes when every residue of `chains` becomes alanine."""
    polyalanine_chains = [chain.replace(sequence="A" * len(chain), residue_names=None) for chain in chains]
    changed_fraction = compute_changed_fraction(tokenizer.encode(chains), tokenizer.encode(polyalanine_chains))
    return changed_fraction > _MAX_CHANGED_FRACTION


def compute_changed_fraction(first: Sequence[Encoding], second: Sequence[Encoding]) -> float:
    """Return the fraction of residues whose tokens, or else vectors, differ between `first` and `second`."""
    masks = [_find_changed_residues(*pair) for pair in zip(first, second, strict=True)]
    residue_count = sum(map(len, masks))
    return sum(int(mask.sum()) for mask in masks) / max(1, residue_count)


def add_coordinate_noise(chain: Chain, sigma: float, random: np.random.Generator) -> Chain:
    """Return `chain` with Gaussian noise from `random`, of standard deviation `sigma` in Å, on each coordinate."""
    coords = chain.coords + random.normal(0, sigma, chain.coords.shape)
    cb = chain.cb + random.normal(0, sigma, chain.cb.shape)
    return chain.replace(coords=coords, cb=cb, check_geometry=False)


def _describe_capabilities(tokenizer: Tokenizer) -> list[str]:
    info = tokenizer.info
    properties = [f"{info.codebook_size} codes" if info.codebook_size else "continuous"]
    if info.levels > 1:
        properties.append(f"{info.levels} levels")
    properties.append("decodes" if info.decodes else "does not decode `tokens`")
    if tokenizer.codec:
        properties.append("has a `geometry` stream")
    if info.has_latents:
        properties.append("has latents")
    if not info.id_is_stable:
        properties.append("has no `id`, so its output is not cached between runs")
    return properties


def _find_changed_residues(first: Encoding, second: Encoding) -> NDArray[np.bool_]:
    if len(first) != len(second) or not len(first):
        return np.ones(max(len(first), len(second)), dtype=bool)
    if first.tokens is not None:
        return np.asarray((first.tokens != second.tokens).reshape(len(first), -1).any(1))
    assert first.vectors is not None and second.vectors is not None
    tolerance = _RELATIVE_VECTOR_TOLERANCE * np.abs(first.vectors).max()
    return np.asarray(np.abs(first.vectors - second.vectors).max(1) > tolerance)


def _find_decoder_violations(tokenizer: Tokenizer, chains: Sequence[Chain], encodings: Sequence[Encoding]) -> list[str]:
    """Compare the decoding of `encodings` in one batch with that of each one's bare values, as `bench` passes them."""
    pairs = [(chain, encoding) for chain, encoding in zip(chains, encodings, strict=True) if len(encoding)]
    decoded_chains = tokenizer.decode([encoding for _, encoding in pairs])
    for (chain, encoding), expected in zip(pairs, decoded_chains, strict=True):
        values = encoding.vectors if encoding.tokens is None else encoding.tokens
        covered_chain = chain[find_covered_positions(encoding, chain)]
        (actual,) = tokenizer.decode([tokenizer.create_bare_encoding(covered_chain, np.asarray(values))])
        rmsd = compute_superposed_rmsd(actual.coords[:, 1], expected.coords[:, 1])
        if rmsd > _MAX_DECODING_DIFFERENCE:
            return [
                f"Its decoded chain changes by {rmsd:.2f} Å when only the tokens of one chain are passed; "
                "the decoder must not depend on the sequence, the numbering, the batch or sampling."
            ]
    return []


def _create_irregular_chains(chain: Chain) -> list[Chain]:
    """Return a peptide, a chain with a break, and a chain without O and CB, all from `chain`."""
    residue_indices = np.r_[:20, 30 : len(chain)]
    return [chain[:5], chain[residue_indices], chain.replace(coords=chain.coords[:, :3], cb=None)]


def _apply_rigid_transform(chain: Chain) -> Chain:
    from scipy.spatial.transform import Rotation

    rotation = Rotation.from_rotvec(_ROTATION_VECTOR).as_matrix()
    return chain.replace(coords=chain.coords @ rotation + _TRANSLATION, cb=chain.cb @ rotation + _TRANSLATION)

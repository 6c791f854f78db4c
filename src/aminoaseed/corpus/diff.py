"""Rank residues by how much their environment differs between two conformers."""

import logging
import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aminoaseed.corpus.chain_matching import MIN_IDENTITY, ChainMatch, match_chains
from aminoaseed.corpus.latent_distances import LatentDistances, compute_latent_distances
from aminoaseed.structures.chain import Chain
from aminoaseed.structures.io.omissions import OmissionSummary
from aminoaseed.structures.io.options import ReadOptions
from aminoaseed.structures.io.reading import read_structure
from aminoaseed.structures.io.scores import check_score_output, write_residue_scores
from aminoaseed.tokenizers.base import Tokenizer
from aminoaseed.tokenizers.registry import load_tokenizer
from aminoaseed.utils.errors import InputError
from aminoaseed.utils.files import check_output_is_not_input
from aminoaseed.utils.tables import validate_table_output, write_table

logger = logging.getLogger(__name__)

type _PathLike = str | os.PathLike[str]


@dataclass(frozen=True)
class ResidueDifference:
    """Describe one aligned pair of residues. The fields are the columns of the output table.

    Attributes:
        rank: 1 for the highest `score`.
        score: The geometric mean of the next two attributes.
        environment_distance: The distance between the latents of the residues in their complete chains.
        fragment_distance: The distance between their latents in isolated fragments of nine residues.
        chain: The chain id in the first structure.
        residue: The author number and insertion code in the first structure, such as `112A`.
        amino_acid: The one-letter code in the first structure.
        second_chain: As `chain`, in the second structure.
        second_residue: As `residue`, in the second structure.
        second_amino_acid: As `amino_acid`, in the second structure.
    """

    rank: int
    score: float
    environment_distance: float
    fragment_distance: float
    chain: str
    residue: str
    amino_acid: str
    second_chain: str
    second_residue: str
    second_amino_acid: str


COLUMNS = tuple(field.name for field in fields(ResidueDifference))


def compare_conformers(
    first_path: _PathLike,
    second_path: _PathLike,
    output_path: _PathLike | None = None,
    *,
    tokenizer: Tokenizer | None = None,
    chain_id: str | None = None,
    second_chain_id: str | None = None,
    structure_output_path: _PathLike | None = None,
) -> list[ResidueDifference]:
    """Compare two structures of one protein, and return the aligned residues, most different first.

    Args:
        first_path: A structure file.
        second_path: A structure file of the same protein or a close homolog. It may be `first_path`.
        output_path: Where to write the result as CSV.
        tokenizer: A tokenizer with latents or continuous vectors; by default `load_tokenizer()`.
        chain_id: The only chain of the first structure to compare; by default all that have a match.
        second_chain_id: The only chain of the second structure to compare; by default any.
        structure_output_path: Where to write a copy of the first structure with the scores as B-factors.

    Raises:
        InputError: No chains match, or an output path holds a file that this function did not write.
    """
    input_paths = [Path(first_path).expanduser(), Path(second_path).expanduser()]
    if output_path is not None:
        validate_table_output(Path(output_path), COLUMNS)
    if structure_output_path is not None:
        check_output_is_not_input(Path(structure_output_path), input_paths)
        check_score_output(Path(structure_output_path))
        if output_path is not None and Path(output_path).resolve() == Path(structure_output_path).resolve():
            raise InputError(f"{output_path} cannot be both the table and the structure output")

    first_chains = _read_chains(input_paths[0], chain_id)
    second_chains = _read_chains(input_paths[1], second_chain_id)
    matches = match_chains(first_chains, second_chains)
    if not matches:
        raise InputError(
            f"no chain of {first_path} has {MIN_IDENTITY:.0%} sequence identity with a chain of {second_path}"
        )
    _log_matches(matches, first_chains, second_chains)
    tokenizer = tokenizer or load_tokenizer(geometry=False)
    distances = [compute_latent_distances(match, tokenizer) for match in matches]
    differences = _rank_residues(matches, distances)

    if output_path is not None:
        write_table(Path(output_path), COLUMNS, map(asdict, differences))
    if structure_output_path is not None:
        scores = [
            (match.first, _scatter_scores(match, values.scores))
            for match, values in zip(matches, distances, strict=True)
        ]
        write_residue_scores(input_paths[0], scores, Path(structure_output_path))
    return differences


def _read_chains(path: Path, chain_id: str | None) -> list[Chain]:
    structure = read_structure(path, options=ReadOptions(chain_ids=None if chain_id is None else (chain_id,)))
    for line in OmissionSummary(structure.omissions).format_lines():
        logger.warning("%s", line)
    return structure.chains


def _log_matches(matches: Sequence[ChainMatch], first_chains: list[Chain], second_chains: list[Chain]) -> None:
    for first, second, indices in matches:
        logger.info(
            "Aligned %d residues of %s (%d) and %s (%d).",
            len(indices),
            first.label,
            len(first),
            second.label,
            len(second),
        )
    matched_chains = {chain for match in matches for chain in (match.first, match.second)}
    unmatched_labels = [chain.label for chain in (*first_chains, *second_chains) if chain not in matched_chains]
    if unmatched_labels:
        logger.warning("Skipped chains with no counterpart: %s.", ", ".join(unmatched_labels))


def _rank_residues(matches: Sequence[ChainMatch], distances: Sequence[LatentDistances]) -> list[ResidueDifference]:
    pairs: list[tuple[Any, ...]] = []
    for match, match_distances in zip(matches, distances, strict=True):
        all_values = np.stack([match_distances.scores, *match_distances], axis=1).tolist()
        for (first_index, second_index), values in zip(match.indices, all_values, strict=True):
            cells = (*_describe_residue(match.first, first_index), *_describe_residue(match.second, second_index))
            pairs.append((*values, *cells))
    pairs.sort(key=lambda pair: -pair[0])
    return [ResidueDifference(rank, *pair) for rank, pair in enumerate(pairs, start=1)]


def _describe_residue(chain: Chain, index: int) -> tuple[str, str, str]:
    return chain.chain_id, f"{chain.residue_numbers[index]}{chain.insertion_codes[index]}", chain.sequence[index]


def _scatter_scores(match: ChainMatch, pair_scores: NDArray[np.float32]) -> NDArray[np.float32]:
    """Return `[len(match.first)]`: `pair_scores` at the aligned residues, and NaN at the others."""
    scores = np.full(len(match.first), np.nan, dtype=np.float32)
    scores[match.indices[:, 0]] = pair_scores
    return scores

"""A query's scores against every token and amino acid, in the layouts that the kernels read."""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from aminoaseed.models.decoders.contrastive import LOGIT_SCALE
from aminoaseed.search.kernels.alignment import (
    allocate_aligned,
    compute_row_width,
    compute_striped_offsets,
    stripe_scores,
)

UNITS_PER_NAT = 8
"""The integer score of a log-odds ratio of 1."""
BLOCK_LENGTH = 4
"""The number of residues on each side of one cell of the prefilter's matrix."""
LETTER_COUNT = ord("Z") + 1
_AMINO_ACID_WEIGHT = 0.4
_PREFILTER_BIAS = -0.5
_PADDING_COORDINATE = 1e6


class QueryProfile(NamedTuple):
    """Hold one query in a form that compiled code accepts. Scores are in units of `1 / UNITS_PER_NAT` nats.

    Attributes:
        token_scores: `[LEVEL_COUNT, codebook_size, row_width]`, striped for int32 lanes.
        letter_scores: `[LETTER_COUNT, row_width]`, striped likewise and indexed by ASCII code.
        block_scores: `[codebook_size, 2 * BLOCK_LENGTH - 1, block_row_width]`: first-level scores at each offset from
            the start of each block of the query. The blocks are striped for int16 lanes.
        offsets: `[length]`: the offset of each residue in a striped row.
        ca: `[3, length]` CA coordinates.
        striped_ca: `[3, row_width]` CA coordinates.
    """

    token_scores: NDArray[np.int8]
    letter_scores: NDArray[np.int8]
    block_scores: NDArray[np.int8]
    offsets: NDArray[np.int64]
    ca: NDArray[np.float32]
    striped_ca: NDArray[np.float32]


def build_profile(
    sequence: str, ca: NDArray[np.float32], latents: NDArray[np.float32], codebooks: NDArray[np.float32]
) -> QueryProfile:
    """Score a query against all codes. A score is a log-odds ratio against uniform use of the first-level codes.

    Args:
        sequence: The one-letter sequence of the query.
        ca: `[length, 3]` CA coordinates.
        latents: `[length, code_width]` unit vectors from the encoder.
        codebooks: `[LEVEL_COUNT, codebook_size, code_width]`.
    """
    length = len(sequence)
    log_partitions = np.log(np.exp((LOGIT_SCALE * latents) @ codebooks[0].T).mean(1))
    # The last row of `vectors` is a bias, which the last column of `codes` adds on the first level only.
    vectors = UNITS_PER_NAT * np.vstack([LOGIT_SCALE * latents.T, -log_partitions])
    codes = np.pad(codebooks, ((0, 0), (0, 0), (0, 1)))
    codes[0, :, -1] = 1
    token_scores = _round_scores(codes @ stripe_scores(vectors, np.float32))

    vectors[-1] += UNITS_PER_NAT * _PREFILTER_BIAS
    block_scores = _round_scores(codes[0] @ _arrange_blocks(vectors))
    letter_scores = _get_letter_scores()[:, np.frombuffer(sequence.encode(), np.uint8)]
    offsets = compute_striped_offsets(length, np.int32)
    striped_ca = np.full((3, token_scores.shape[-1]), _PADDING_COORDINATE, np.float32)
    striped_ca[:, offsets] = ca.T
    return QueryProfile(
        token_scores=token_scores,
        letter_scores=_round_scores(stripe_scores(letter_scores, np.float32)),
        block_scores=block_scores.reshape(len(block_scores), 2 * BLOCK_LENGTH - 1, -1),
        offsets=offsets,
        ca=np.ascontiguousarray(ca.T, np.float32),
        striped_ca=striped_ca,
    )


def _arrange_blocks(vectors: NDArray[np.float32]) -> NDArray[np.float32]:
    """Convert `[width, length]` to `[width, offset_count * block_row_width]`, with zeros beyond the last residue."""
    width, length = vectors.shape
    block_count = -(-length // BLOCK_LENGTH)
    positions = np.arange(2 * BLOCK_LENGTH - 1)[:, None] + BLOCK_LENGTH * np.arange(block_count)
    padded_vectors = np.pad(vectors, ((0, 0), (0, 2 * BLOCK_LENGTH)))
    blocks = np.zeros((width, len(positions), compute_row_width(block_count, np.int16)), np.float32)
    blocks[..., compute_striped_offsets(block_count, np.int16)] = padded_vectors[:, positions]
    return blocks.reshape(width, -1)


def _round_scores(scores: NDArray[np.float32]) -> NDArray[np.int8]:
    """Return `scores`, which it overwrites, as the nearest int8 values."""
    rounded = allocate_aligned(scores.shape, np.int8)
    np.rint(scores.clip(-128, 127, out=scores), out=rounded, casting="unsafe")
    return rounded


@cache
def _get_letter_scores() -> NDArray[np.float32]:
    """Return weighted BLOSUM62 scores by ASCII code. An unknown residue scores 0."""
    from biotite.sequence.align import SubstitutionMatrix

    blosum = SubstitutionMatrix.std_protein_matrix()
    letters = [ord(letter) for letter in blosum.get_alphabet1()]
    scores = np.zeros((LETTER_COUNT, LETTER_COUNT), np.float32)
    scores[np.ix_(letters, letters)] = UNITS_PER_NAT * _AMINO_ACID_WEIGHT * blosum.score_matrix()
    scores[ord("X")] = scores[:, ord("X")] = 0
    return scores

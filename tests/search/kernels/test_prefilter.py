import numpy as np
import pytest
from scipy.special import logsumexp

from aminoaseed.search.kernels.alignment import align_local
from aminoaseed.search.kernels.prefilter import compute_prefilter_scores
from aminoaseed.search.kernels.profiles import build_profile
from aminoaseed.search.kernels.targets import pack_targets


@pytest.mark.parametrize("query_length", [13, 150])
def test_score_is_the_local_alignment_of_pooled_blocks(query_length):
    random = np.random.default_rng(query_length)
    codebooks = random.normal(size=(2, 40, 8)).astype(np.float32)
    codebooks /= np.linalg.norm(codebooks, axis=2, keepdims=True)
    query_tokens = random.integers(40, size=query_length)
    latents = codebooks[0, query_tokens]
    homolog = np.delete(np.concatenate([random.integers(40, size=9), query_tokens]), slice(30, 37))
    chain_tokens = [homolog, random.integers(40, size=77), query_tokens[:3]]
    targets = pack_targets(
        ["A" * len(tokens) for tokens in chain_tokens],
        [np.stack([tokens, tokens], 1) for tokens in chain_tokens],
        [np.zeros((len(tokens), 3), np.float32) for tokens in chain_tokens],
    )
    profile = build_profile("A" * query_length, np.zeros((query_length, 3), np.float32), latents, codebooks)
    actual = compute_prefilter_scores(profile, targets.tokens[0], targets.offsets)[:, 0]

    logits = 8 * latents @ codebooks[0].T
    log_odds = logits - logsumexp(logits, axis=1, keepdims=True, b=1 / 40)
    scores = np.pad(np.rint(8 * (log_odds - 0.5)).astype(int), ((0, 8), (0, 0)))
    for score, tokens in zip(actual[:2], chain_tokens, strict=False):
        blocks = tokens[: len(tokens) // 4 * 4].reshape(-1, 4)
        diagonals = np.array([scores[start + np.arange(4), blocks].sum(1) for start in range(query_length + 3)])
        cells = diagonals[: len(diagonals) // 4 * 4].reshape(-1, 4, len(blocks)).max(1)
        assert score == pytest.approx(align_local(cells, 96, 8).score / 8, abs=0.3)
    assert actual[2] == 0

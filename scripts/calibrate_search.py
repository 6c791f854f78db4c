"""Fit the ranking score and the E-values of a search tokenizer, and write them into its export.

Example: python scripts/calibrate_search.py RUN labels.csv

The table has the columns structure, label and split. Its `validation` rows are the queries: their folds must not have
been trained on. The `train` and `validation` rows are the targets. Rows of any other split are not used.
"""

import argparse
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from aminoaseed import load_tokenizer
from aminoaseed.data.tasks.structure_cache import StructureCache
from aminoaseed.data.tasks.suite import read_retrieval_set
from aminoaseed.search.calibration import (
    DOMAIN_LENGTH,
    QUERY_FEATURE_COUNT,
    Calibration,
    ScoreModel,
    compute_log_features,
    compute_query_statistics,
)
from aminoaseed.search.evaluation import SELF, LabelHierarchy
from aminoaseed.search.kernels.prefilter import compute_prefilter_scores
from aminoaseed.search.kernels.profiles import QueryProfile
from aminoaseed.search.kernels.reranking import align_candidates
from aminoaseed.search.kernels.targets import LEVEL_COUNT, Targets
from aminoaseed.search.model import SearchEncoder, find_export_directory, open_thread_pool, resolve_thread_count
from aminoaseed.utils.console import log_to_stderr, track_progress

CANDIDATE_COUNT = 400
DECOY_COUNT = 384
MAX_DECOYS_PER_FOLD = 8
RANKING_P_VALUES = (3e-2, 1e-2, 3e-3, 1e-3, 3e-4, 1e-4, 1e-5)
PREFILTER_P_VALUES = (3e-2, 1e-2, 3e-3, 1e-3, 1e-4, 1e-5)
REFERENCE_SCORE = 50
"""The score of a pair whose p-value is 1e-4, which is about Foldseek's bit score for it."""


class Candidates(NamedTuple):
    """Hold the best prefilter hits of every query.

    Attributes:
        prefilter_features: `[query_count, candidate_count, 5]` from `compute_log_features`.
        ranking_features: `[query_count, candidate_count, feature_count]` likewise.
        relative_weights: `[query_count, candidate_count]`: the sensitivity that each relative contributes, else 0.
        is_unrelated: `[query_count, candidate_count]`.
        unrelated_counts: `[query_count]`: the unrelated chains among all targets.
    """

    prefilter_features: NDArray[np.float64]
    ranking_features: NDArray[np.float64]
    relative_weights: NDArray[np.float64]
    is_unrelated: NDArray[np.bool_]
    unrelated_counts: NDArray[np.int64]


def select_decoys(targets: Targets, hierarchy: LabelHierarchy) -> list[NDArray[np.uint16]]:
    """Return the first-level tokens of random `targets`, of which few are in any one fold."""
    fold_counts: Counter[int] = Counter()
    decoys = []
    for index in np.random.default_rng(0).permutation(len(targets.origins)):
        fold = hierarchy.groups[-1, index]
        fold_counts[fold] += 1
        if fold_counts[fold] <= MAX_DECOYS_PER_FOLD:
            decoys.append(targets.tokens[0, targets.offsets[index] : targets.offsets[index + 1]][:DOMAIN_LENGTH])
    return decoys[:DECOY_COUNT]


def measure_query(
    query_index: int,
    profile: QueryProfile,
    targets: Targets,
    hierarchy: LabelHierarchy,
    decoys: list[NDArray[np.uint16]],
) -> Candidates:
    """Return the fields of `Candidates`, without their first axis, for the query that is target `query_index`."""
    lengths = np.diff(targets.offsets)
    prefilter_scores = compute_prefilter_scores(profile, targets.tokens[0], targets.offsets)
    statistics = compute_query_statistics(profile, decoys)
    order = np.argsort(-prefilter_scores[:, 0] / np.minimum(lengths, DOMAIN_LENGTH) ** 0.25)
    indices = np.sort(order[:CANDIDATE_COUNT])
    measurements = align_candidates(profile, targets, indices).measurements
    relations = hierarchy.compute_relations(query_index)
    is_unrelated = relations == hierarchy.level_count
    level_weights = np.append(1 / np.maximum(hierarchy.relative_counts[query_index], 1), 0)
    return Candidates(
        compute_log_features(prefilter_scores[indices], statistics, lengths[indices]),
        compute_log_features(measurements, statistics, lengths[indices]),
        np.where(relations == SELF, 0, level_weights[relations])[indices],
        is_unrelated[indices],
        is_unrelated.sum(),
    )


def fit_exponents(features: NDArray[np.float64], candidates: Candidates) -> NDArray[np.float64]:
    """Maximize a smooth form of the sensitivity to the first false positive. The measurements' exponents sum to 1."""
    measurement_count = features.shape[2] - 1 - QUERY_FEATURE_COUNT
    inputs = torch.from_numpy(features[..., :-QUERY_FEATURE_COUNT])
    is_related = torch.from_numpy(~candidates.is_unrelated)
    relative_weights = torch.from_numpy(candidates.relative_weights)
    weights = torch.tensor([8 / measurement_count] * measurement_count + [0], dtype=inputs.dtype, requires_grad=True)
    optimizer = torch.optim.LBFGS([weights], max_iter=50, line_search_fn="strong_wolfe")

    def compute_loss() -> torch.Tensor:
        optimizer.zero_grad()
        scores = inputs @ weights
        thresholds = scores.masked_fill(is_related, -1e4).logsumexp(1, keepdim=True)
        sensitivity = (relative_weights * (scores - thresholds).sigmoid()).sum() / len(scores)
        loss = 1e-4 * weights.square().sum() - sensitivity
        loss.backward()
        return loss

    optimizer.step(compute_loss)
    exponents = weights.detach().numpy()
    return np.append(exponents / exponents[:measurement_count].sum(), np.zeros(QUERY_FEATURE_COUNT))


def fit_score_model(features: NDArray[np.float64], candidates: Candidates, p_values: Sequence[float]) -> ScoreModel:
    """Fit the exponents, and the score at which each of `p_values` of the unrelated pairs is exceeded."""
    exponents = fit_exponents(features, candidates)
    # The query's features change no ranking. Their exponents make the best unrelated scores independent of them.
    best_unrelated = np.sort(np.where(candidates.is_unrelated, features @ exponents, -np.inf))[:, -5:].mean(1)
    exponents[-QUERY_FEATURE_COUNT:-1] = -np.linalg.lstsq(features[:, 0, -QUERY_FEATURE_COUNT:], best_unrelated)[0][:-1]
    unrelated_scores = np.sort(np.exp(features[candidates.is_unrelated] @ exponents))[::-1]
    ranks = (np.array([*p_values, 1e-4]) * candidates.unrelated_counts.sum()).astype(int)
    *knot_scores, reference_score = unrelated_scores[ranks]
    exponents[-1] = np.log(REFERENCE_SCORE / reference_score)
    scaled_scores = np.array([0, *knot_scores]) * REFERENCE_SCORE / reference_score
    return ScoreModel(*(values.round(4).tolist() for values in (exponents, scaled_scores, np.log([1, *p_values]))))


def fit_calibration(tokenizer_id: str, rows: Sequence[Candidates], decoys: list[NDArray[np.uint16]]) -> Calibration:
    """Fit both score models to the `rows` that `measure_query` returned."""
    candidates = Candidates(*map(np.array, zip(*rows, strict=True)))
    prefilter = fit_score_model(candidates.prefilter_features, candidates, PREFILTER_P_VALUES)
    ranking = fit_score_model(candidates.ranking_features, candidates, RANKING_P_VALUES)
    return Calibration(tokenizer_id, prefilter, ranking, decoys)


def main() -> None:
    """Calibrate the tokenizer that the command line names."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("tokenizer", type=Path, help="a run or an export of the preset `search`")
    parser.add_argument("table", type=Path, help="the labeled structures")
    arguments = parser.parse_args()
    tokenizer = load_tokenizer(arguments.tokenizer, levels=LEVEL_COUNT)
    dataset = read_retrieval_set(arguments.table, StructureCache())
    splits = np.array(dataset.splits or [])
    if "validation" not in splits:
        parser.error("the table has no row whose split is validation")
    indices = np.flatnonzero(np.isin(splits, ["train", "validation"]))
    chains = [dataset.chains[index] for index in indices]
    hierarchy = LabelHierarchy([dataset.labels[index] for index in indices])
    query_indices = np.flatnonzero(splits[indices] == "validation")
    encoder = SearchEncoder(tokenizer)
    with open_thread_pool(resolve_thread_count(None)) as executor:
        targets = encoder.encode_targets(chains, executor)
        profiles = encoder.build_profiles([chains[index] for index in query_indices], executor)
        decoys = select_decoys(targets, hierarchy)
        rows = executor.map(lambda *query: measure_query(*query, targets, hierarchy, decoys), query_indices, profiles)
        calibration = fit_calibration(tokenizer.info.id, list(track_progress(rows, "Aligning", len(profiles))), decoys)
    calibration.write(find_export_directory(arguments.tokenizer))


if __name__ == "__main__":
    with log_to_stderr():
        main()

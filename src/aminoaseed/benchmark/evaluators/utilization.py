"""Utilization: how many codes a held-out set uses, and how evenly."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.sparse import csr_array

from aminoaseed.benchmark.candidates import BenchmarkCandidate, get_first_level
from aminoaseed.benchmark.evaluators.base import ChainSetEvaluator, Evaluation, Evaluator
from aminoaseed.benchmark.figure_data.structures import build_fragments_figure, build_tokens_figure
from aminoaseed.benchmark.protocols import PAPER_BATCH_SIZE
from aminoaseed.metrics.bootstrap import Bootstrap
from aminoaseed.metrics.statistics import Scorer, create_mean_scorer
from aminoaseed.metrics.utilization import compute_utilization
from aminoaseed.tokenizers.registry import load_tokenizer

_THREE_DI_CODEBOOK_SIZE = 20


class CodeUsage:
    """Count the first-level codes of each bootstrap group: a chain, or a batch if the protocol averages over batches.

    Args:
        groups: The group name of each chain.
        tokens: The tokens of each chain, none of them empty.
        codebook_size: The number of codes.
        resample_count: The number of bootstrap resamples.
        coverage: The fraction of the set's residues that the tokenizer covers.

    Attributes:
        group_counts: A sparse array of shape `[group_count, codebook_size]`.
        total_counts: Its sum over the groups, `[codebook_size]`.
    """

    def __init__(
        self,
        groups: Sequence[str],
        tokens: Sequence[NDArray[Any]],
        codebook_size: int,
        resample_count: int,
        coverage: float,
    ) -> None:
        self.bootstrap = Bootstrap(groups, resample_count)
        ids = np.concatenate([get_first_level(chain_tokens) for chain_tokens in tokens])
        group_indices = self.bootstrap.group_indices.repeat([len(chain_tokens) for chain_tokens in tokens])
        shape = (self.bootstrap.group_count, codebook_size)
        self.group_counts = csr_array((np.ones(len(ids)), (group_indices, ids)), shape=shape)
        self.total_counts = np.bincount(ids, minlength=codebook_size)
        self.details = {"chains": len(tokens), "residues": len(ids), "coverage": coverage}


def count_code_usage(
    evaluator: Evaluator[Any], candidate: BenchmarkCandidate, *other_candidates: BenchmarkCandidate
) -> CodeUsage | None:
    """Count the codes of `candidate` on `evaluator.get_shared_values`. Return None if no residue is covered."""
    tokens, coverage = evaluator.get_shared_values(candidate, *other_candidates)
    indices = [index for index, chain_tokens in enumerate(tokens) if len(chain_tokens)]
    if not indices:
        return None
    if evaluator.protocol.averages_over_batches:
        groups = [f"{position // PAPER_BATCH_SIZE:09d}" for position in range(len(indices))]
    else:
        chains = evaluator.get_chains()
        groups = [chains[index].digest for index in indices]
    codebook_size = candidate.tokenizer.info.codebook_size or 0
    return CodeUsage(groups, [tokens[index] for index in indices], codebook_size, evaluator.config.resamples, coverage)


class UtilizationEvaluator(ChainSetEvaluator):
    """Measure the utilization, perplexity and marginal utility of vocabularization (MUV) of the first level."""

    def applies_to(self, candidate: BenchmarkCandidate) -> bool:
        """Return whether `candidate` is discrete and not a control."""
        return candidate.is_discrete and not candidate.is_control

    def evaluate(self, candidate: BenchmarkCandidate) -> Evaluation:
        """Score `candidate`. MUV compares its entropy with that of 3Di on the same residues."""
        usage = count_code_usage(self, candidate)
        three_di = BenchmarkCandidate("3di", load_tokenizer("3di"), self.config.cache_directory)
        three_di_usage = count_code_usage(self, three_di, candidate)
        if usage is None or three_di_usage is None:
            return Evaluation()
        codebook_size = len(usage.total_counts)
        score_effective_codes = self._create_scorer(usage, "perplexity")
        score_entropy = self._create_scorer(usage, "entropy")
        score_three_di_entropy = self._create_scorer(three_di_usage, "entropy")

        def score_muv(resample_counts: NDArray[np.float64]) -> NDArray[np.float64]:
            three_di_entropy_per_code = score_three_di_entropy(resample_counts) / _THREE_DI_CODEBOOK_SIZE
            entropy_per_code = score_entropy(resample_counts) / codebook_size
            added_code_count = codebook_size - _THREE_DI_CODEBOOK_SIZE
            return (three_di_entropy_per_code - entropy_per_code) / (added_code_count or np.nan)

        scorers: dict[str, Scorer] = {
            "utilization": self._create_scorer(usage, "utilization"),
            "perplexity": lambda resample_counts: score_effective_codes(resample_counts) / codebook_size,
            "effective_codes": score_effective_codes,
            "muv": score_muv,
        }
        evaluation = Evaluation(figures={"code_use": {"counts": usage.total_counts.tolist()}})
        for metric, scorer in scorers.items():
            evaluation.scores.append(usage.bootstrap.compute_score(scorer, self.name, "test", metric, **usage.details))
        if self.is_first:
            features = self.get_features(candidate)
            evaluation.figures["tokens"] = build_tokens_figure(self.dataset, features)
            evaluation.figures["fragments"] = build_fragments_figure(self.dataset, features)
        return evaluation

    def _create_scorer(self, usage: CodeUsage, statistic: str) -> Scorer:
        def compute_statistic(code_counts: NDArray[Any]) -> NDArray[Any]:
            return compute_utilization(torch.from_numpy(code_counts))[statistic].numpy()

        if self.protocol.averages_over_batches:
            return create_mean_scorer(compute_statistic(usage.group_counts.toarray()))
        return lambda resample_counts: compute_statistic(resample_counts @ usage.group_counts)

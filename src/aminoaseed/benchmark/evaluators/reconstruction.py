"""Reconstruction: the error of the chains that a tokenizer decodes from its own tokens."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from aminoaseed.benchmark.candidates import BenchmarkCandidate
from aminoaseed.benchmark.evaluators.base import ChainSetEvaluator, Evaluation
from aminoaseed.benchmark.figure_data.structures import build_reconstruction_figure, select_displayed_chain
from aminoaseed.metrics.bootstrap import Bootstrap
from aminoaseed.metrics.reconstruction import compute_backbone_rmsd, compute_ca_lddt, run_tm_align
from aminoaseed.metrics.statistics import create_mean_scorer
from aminoaseed.structures.chain import Chain
from aminoaseed.tokenizers.base import Tokenizer
from aminoaseed.utils.console import track_progress

CORRUPTED_FRACTION = 0.01


class ReconstructionEvaluator(ChainSetEvaluator):
    """Decode each chain from its bare tokens, intact and with 1% of them replaced."""

    def applies_to(self, candidate: BenchmarkCandidate) -> bool:
        """Return whether `candidate` can decode its tokens."""
        return candidate.tokenizer.info.decodes

    def get_cache_key(self, candidate: BenchmarkCandidate) -> object:
        """Return None: the scores do not depend on the other candidates."""
        return None

    def evaluate(self, candidate: BenchmarkCandidate) -> Evaluation:
        """Return the mean of each metric over the covered chains, and the largest RMSD."""
        features = self.get_features(candidate)
        indices = [index for index, (positions, _) in enumerate(features) if len(positions)]
        if not indices:
            return Evaluation()
        evaluation = Evaluation()
        displayed_index = select_displayed_chain(self.dataset, features) if self.is_first else None
        rows = []
        for index in track_progress(indices, f"Decoding: {candidate.label}"):
            positions, values = features[index]
            chain = self.dataset[index][positions]
            generator = np.random.default_rng([self.config.seed, int(self.dataset[index].digest, 16)])
            backbone, row = _reconstruct_chain(candidate.tokenizer, chain, values, generator)
            rows.append(row)
            if index == displayed_index:
                evaluation.figures["reconstruction"] = build_reconstruction_figure(chain, backbone[:, 1])

        bootstrap = Bootstrap([self.dataset[index].digest for index in indices], self.config.resamples)
        columns = {metric: np.array([row[metric] for row in rows]) for metric in rows[0]}
        scorers = {metric: create_mean_scorer(column, bootstrap.group_indices) for metric, column in columns.items()}
        scorers["rmsd_worst"] = lambda counts: np.where(counts[:, bootstrap.group_indices], columns["rmsd"], 0).max(1)
        residue_count = sum(len(positions) for positions, _ in features)
        coverage = residue_count / sum(map(len, self.dataset))
        details = {"chains": len(indices), "residues": residue_count, "coverage": coverage}
        for metric, scorer in scorers.items():
            evaluation.scores.append(bootstrap.compute_score(scorer, self.name, "test", metric, **details))
        return evaluation


def _reconstruct_chain(
    tokenizer: Tokenizer, chain: Chain, values: NDArray[Any], generator: np.random.Generator
) -> tuple[NDArray[np.float32], dict[str, float]]:
    """Return the decoded N, CA and C, `[residue_count, 3, 3]`, and the chain's metrics."""
    # A decoder that could read the sequence or the residue numbers would be scored on more than its tokens.
    encodings = [tokenizer.create_bare_encoding(chain, values)]
    codebook_size = tokenizer.info.codebook_size or 0
    if codebook_size > 1:
        encodings.append(tokenizer.create_bare_encoding(chain, _corrupt_tokens(values, codebook_size, generator)))
    predicted, *corrupted = (torch.tensor(decoded.coords[:, :3]) for decoded in tokenizer.decode(encodings))
    reference = torch.tensor(chain.coords[:, :3])
    predicted_chain = chain.replace(coords=predicted.numpy(), check_geometry=False)
    tm_score, _ = run_tm_align(predicted_chain, chain, by_position=True)
    metrics = {
        "rmsd": compute_backbone_rmsd(predicted, reference),
        "tm_score": tm_score,
        "lddt": compute_ca_lddt(predicted[:, 1], reference[:, 1]),
    }
    bits_per_residue = tokenizer.compute_bits_per_residue(encodings[0])
    if tokenizer.info.is_codec and bits_per_residue is not None:
        metrics["bits_per_residue"] = bits_per_residue
    if corrupted:
        metrics["rmsd_corrupted"] = compute_backbone_rmsd(corrupted[0], reference)
    return predicted.numpy(), metrics


def _corrupt_tokens(tokens: NDArray[Any], codebook_size: int, generator: np.random.Generator) -> NDArray[Any]:
    """Return a copy of `tokens` in which 1% of the residues, and at least one, have other ids."""
    corrupted_count = max(1, round(CORRUPTED_FRACTION * len(tokens)))
    positions = generator.choice(len(tokens), corrupted_count, replace=False)
    offsets = generator.integers(1, codebook_size, tokens[positions].shape)
    corrupted_tokens = tokens.copy()
    corrupted_tokens[positions] = (tokens[positions] + offsets) % codebook_size
    return corrupted_tokens

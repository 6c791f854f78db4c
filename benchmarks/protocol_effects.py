"""Measure the effect of each difference between the two protocols, one at a time.

    python benchmarks/protocol_effects.py SUITE [--continuous proteinmpnn] [--steps N]

SUITE needs the tasks ligand_binding, flex_rmsf and fold_class, the pair table fold_switching and the set casp14. Each
row scores one tokenizer on one dataset under the paper's protocol, and again with one of its fields changed.
"""

import argparse
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from aminoaseed.benchmark.config import BenchConfig, ProbeConfig
from aminoaseed.benchmark.datasets import select_datasets
from aminoaseed.benchmark.evaluators.base import BenchmarkContext
from aminoaseed.benchmark.loading import load_candidates
from aminoaseed.benchmark.protocols import PROTOCOLS
from aminoaseed.report.terminal import print_table
from aminoaseed.utils.devices import resolve_device


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("suite", type=Path)
    parser.add_argument("--continuous", default="proteinmpnn", help="a continuous tokenizer")
    parser.add_argument("--steps", type=int, default=600, help="the steps of the paper's probe")
    options = parser.parse_args()
    device = resolve_device(None)

    @cache
    def compute_score(tokenizer: str, perspective: str, dataset: str, **changes: Any) -> float:
        """Return the first metric in percent, averaged over the test splits."""
        PROTOCOLS["modified"] = replace(PROTOCOLS["paper"], **changes)
        config = BenchConfig("modified", resamples=2, tasks=[dataset], probe=ProbeConfig(options.steps))
        with load_candidates([tokenizer], config, device) as candidates:
            context = BenchmarkContext(config, candidates, device)
            entries, _ = select_datasets(options.suite, [perspective], context)
            scores = entries[0].create_evaluator(context).evaluate(candidates[0]).scores
        return 100 * float(np.mean([score.value for score in scores if score.metric == scores[0].metric]))

    comparisons = [
        ("normalizes_alignment_score", "3di", "sensitivity", "fold_switching"),
        ("pads_continuous_pairs", options.continuous, "sensitivity", "fold_switching"),
        ("averages_over_batches", "compact", "utilization", "casp14"),
        ("averages_over_batches", "compact", "effectiveness", "ligand_binding"),
        ("averages_over_batches", "compact", "effectiveness", "fold_class"),
        ("selects_by_batch_f1", "compact", "effectiveness", "ligand_binding"),
        ("standardizes_features", "3di", "effectiveness", "flex_rmsf"),
        ("selects_representation", "3di", "effectiveness", "fold_class"),
        ("truncates_labels", "compact", "effectiveness", "flex_rmsf"),
    ]
    rows = []
    for field_name, *measurement in comparisons:
        changes = {field_name: getattr(PROTOCOLS["default"], field_name)}
        scores = compute_score(*measurement), compute_score(*measurement, **changes)
        rows.append([field_name, ", ".join(measurement), *(f"{score:.1f}" for score in scores)])
    print_table("Scores in percent", ["Field", "Measured on", "Paper", "With the default's value"], rows)


if __name__ == "__main__":
    main()

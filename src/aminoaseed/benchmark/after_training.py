"""The benchmark at the end of a training run."""

from pathlib import Path

from aminoaseed.benchmark.config import PERSPECTIVES, BenchConfig
from aminoaseed.benchmark.evaluators.base import BenchmarkContext
from aminoaseed.benchmark.loading import load_candidates
from aminoaseed.benchmark.publishing import compute_summary_metrics, log_results
from aminoaseed.benchmark.runner import evaluate_suite
from aminoaseed.benchmark.tables import check_tables, update_tables
from aminoaseed.models.checkpoints.run_directory import RunDirectory
from aminoaseed.training.config import FitConfig
from aminoaseed.training.run import RunEvaluator
from aminoaseed.utils.config import build_settings, require_choice
from aminoaseed.utils.devices import resolve_device
from aminoaseed.utils.errors import InputError, wrap_errors
from aminoaseed.utils.wandb_logging import WandbTracker


def create_final_benchmark(fit_config: FitConfig) -> RunEvaluator:
    """Validate the `bench.*` keys of `fit_config` now, and return the function that scores the finished run."""
    suite_directory = Path(fit_config.bench.suite or "").expanduser()
    if not suite_directory.is_dir():
        raise InputError(f"bench.suite: {fit_config.bench.suite}: no such directory")
    perspectives = fit_config.bench.only or PERSPECTIVES
    for perspective in perspectives:
        require_choice("bench.only", perspective, PERSPECTIVES)
    with wrap_errors("bench.options"):
        config = build_settings(BenchConfig, [fit_config.bench.options])

    def score_run(run: RunDirectory, tracker: WandbTracker | None) -> dict[str, float]:
        device = resolve_device("cpu" if fit_config.trainer.get("accelerator") == "cpu" else None)
        output_directory = run.path / "bench"
        check_tables(output_directory)
        with load_candidates([run.path], config, device) as candidates:
            context = BenchmarkContext(config, candidates, device)
            results = evaluate_suite(suite_directory, perspectives, context, output_directory)
        update_tables(results)
        label = candidates[0].label
        if tracker:
            log_results(tracker, results, label)
        return compute_summary_metrics(results.scores, label)

    return score_run

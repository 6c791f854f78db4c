"""`run_benchmark`: every evaluator, applied to every candidate that supports it."""

import logging
import os
import time
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from aminoaseed.benchmark.candidates import BenchmarkCandidate
from aminoaseed.benchmark.config import AUTO, BenchConfig, resolve_config
from aminoaseed.benchmark.datasets import select_datasets
from aminoaseed.benchmark.evaluators import EVALUATORS
from aminoaseed.benchmark.evaluators.base import BenchmarkContext, Evaluation, Evaluator
from aminoaseed.benchmark.loading import TokenizerSource, load_candidates
from aminoaseed.benchmark.profile import measure_profile
from aminoaseed.benchmark.publishing import check_output_directory, publish_results
from aminoaseed.benchmark.results import EFFECTIVENESS, BenchmarkResults
from aminoaseed.metrics.bootstrap import Score
from aminoaseed.results.benchmark_files import SCORE_CACHE_DIRECTORY, FigureData
from aminoaseed.tokenizers.base import Tokenizer
from aminoaseed.utils.config import require_choice
from aminoaseed.utils.console import track_progress
from aminoaseed.utils.devices import resolve_device
from aminoaseed.utils.errors import InputError
from aminoaseed.utils.files import hash_json
from aminoaseed.utils.versioned_json import JsonFormat

DEFAULT_OUTPUT_ROOT = Path("lightning_logs")
_CACHED_EVALUATION = JsonFormat("a cached evaluation", required_keys=("scores", "figures"))
logger = logging.getLogger(__name__)


def run_benchmark(
    suite: str | os.PathLike[str],
    tokenizers: TokenizerSource | Iterable[TokenizerSource],
    output_directory: str | os.PathLike[str] | None = None,
    *,
    only: str | Collection[str] | None = None,
    device: str | None = None,
    precision: str = "fp32",
    config: BenchConfig | None = None,
    **settings: Any,
) -> BenchmarkResults:
    """Score tokenizers on a suite and write the result tables. Repeating a call resumes it.

    Args:
        suite: A directory with `tasks/`, `pairs/` or `sets/`, or the authors' release.
        tokenizers: Loaded tokenizers, arguments of `load_tokenizer`, or texts of the form `LABEL=ARGUMENT`.
        output_directory: The directory of the tables; by default one in `lightning_logs`.
        only: The perspectives to evaluate; by default all.
        device: The device of the tokenizers and the probes; by default the best available one.
        precision: The tokenizers' precision, `fp32` or `bf16`.
        config: All settings as one object, instead of `settings`.
        settings: The keys of docs/benchmark.md, such as `protocol="paper"` or `probe={"steps": 100}`.

    Returns:
        The scores of this call.

    Example:
        >>> results = run_benchmark("suite", ["3di", "mine=my-run"], "results", seeds=3)
        >>> {(mean.tokenizer, mean.score.task): mean.score.value for mean in results.means}
    """
    config = resolve_config(config, settings)
    perspectives = [only] if isinstance(only, str) else only or list(EVALUATORS)
    for perspective in perspectives:
        require_choice("only", perspective, EVALUATORS)
    sources = [tokenizers] if isinstance(tokenizers, str | os.PathLike | Tokenizer) else list(tokenizers)
    if not sources:
        raise InputError("at least one tokenizer is required")
    suite_directory = Path(suite).expanduser()
    if not suite_directory.is_dir():
        raise InputError(f"{suite}: no such directory")
    if output_directory is None:
        names = [source.info.name if isinstance(source, Tokenizer) else str(source) for source in sources]
        job_id = hash_json([str(suite), names, config.get_scoring_settings(), config.tasks])
        output_directory = DEFAULT_OUTPUT_ROOT / f"bench-{job_id[:8]}"
    directory = Path(output_directory).expanduser()
    check_output_directory(directory)

    torch_device = resolve_device(device)
    options = {"include_codecs": True, "include_controls": config.controls}
    with load_candidates(sources, config, torch_device, precision, **options) as candidates:
        context = BenchmarkContext(config, candidates, torch_device)
        results = evaluate_suite(suite_directory, perspectives, context, directory)
        if not results.scores:
            raise InputError(f"nothing was scored: no tokenizer supports or covers {', '.join(perspectives)} here")
        publish_results(results, candidates, config, "bench")
    return results


def evaluate_suite(
    suite_directory: Path, perspectives: Collection[str], context: BenchmarkContext, output_directory: Path
) -> BenchmarkResults:
    """Evaluate the candidates of `context`. Only cached evaluations are written to `output_directory`."""
    entries, failures = select_datasets(suite_directory, perspectives, context)
    results = create_results(context, output_directory)
    results.failures = failures
    settings = context.config.get_scoring_settings()
    for entry in track_progress(entries, "Datasets"):
        evaluator = entry.create_evaluator(context)
        evaluator.log_dataset()
        dataset_id = evaluator.compute_dataset_id()
        # Token files and figures depend on the names of the chains, and batches on their order.
        chain_keys = [(chain.digest, chain.label) for chain in evaluator.get_chains()]
        shared_key = hash_json([entry.perspective, entry.name, entry.is_first, dataset_id, chain_keys, settings])
        for candidate in filter(evaluator.applies_to, context.candidates):
            key = hash_json([shared_key, candidate.cache_key, candidate.is_control, evaluator.get_cache_key(candidate)])
            path = output_directory / SCORE_CACHE_DIRECTORY / f"{key}.json"
            evaluation = _load_or_evaluate(path, evaluator, candidate, entry.perspective)
            add_evaluation(results, evaluation, evaluator, candidate, entry.perspective, dataset_id)
    requested_candidates = [candidate for candidate in context.candidates if not candidate.is_control]
    for candidate in track_progress(requested_candidates, "Measuring speed, stability and locality"):
        results.profiles[candidate.label] = measure_profile(candidate.tokenizer)
    return results


def create_results(context: BenchmarkContext, output_directory: Path) -> BenchmarkResults:
    """Return empty results for the candidates and settings of `context`."""
    tokenizer_ids = {candidate.label: candidate.tokenizer.info.id for candidate in context.candidates}
    config = context.config
    return BenchmarkResults(output_directory, config.protocol, config.format_overrides(), tokenizer_ids)


def add_evaluation(
    results: BenchmarkResults,
    evaluation: Evaluation,
    evaluator: Evaluator[Any],
    candidate: BenchmarkCandidate,
    perspective: str,
    dataset_id: str,
) -> None:
    """Append the scores and figures of `evaluation`, which `evaluator` computed for `candidate`, to `results`."""
    scores = [replace(score, details=score.details | {"task_id": dataset_id}) for score in evaluation.scores]
    representation = _describe_representation(candidate, evaluator.config, perspective)
    results.add_scores(candidate.label, perspective, representation, scores)
    origin = (candidate.label, candidate.tokenizer.info.id, results.protocol)
    for figure_type, data in evaluation.figures.items():
        if data is not None:
            results.figures.append(FigureData(*origin, figure_type, evaluator.name, data))


def _describe_representation(candidate: BenchmarkCandidate, config: BenchConfig, perspective: str) -> str:
    """Return the `representation` column. Only a probe's input depends on the settings."""
    if perspective != EFFECTIVENESS:
        return candidate.resolve_representation(AUTO, config)
    components = [candidate.resolve_representation(config.representation, config)]
    if config.amino_acids:
        components.append("amino_acids")
    if config.mask:
        components.append(f"mask{config.mask:g}")
    return "+".join(components)


def _load_or_evaluate(
    path: Path, evaluator: Evaluator[Any], candidate: BenchmarkCandidate, perspective: str
) -> Evaluation:
    """Return the evaluation cached at `path`. If it is missing or corrupt, compute and save it."""
    with suppress(InputError), _CACHED_EVALUATION.parse(path) as content:
        scores = [Score(**row | {"resampled": np.array(row["resampled"], dtype=float)}) for row in content["scores"]]
        return Evaluation(scores, content["figures"])
    start_time = time.perf_counter()
    evaluation = evaluator.evaluate(candidate)
    duration = time.perf_counter() - start_time
    if evaluation.scores:
        logger.info("%s, %s: %s (%.0f s)", evaluator.name, perspective, candidate.label, duration)
    _CACHED_EVALUATION.write(path, asdict(evaluation), indent=None)
    return evaluation

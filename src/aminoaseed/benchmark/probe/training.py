"""`train_probe`: one tokenizer on one task, with the probe saved for prediction."""

import os
from pathlib import Path
from typing import Any

from aminoaseed.benchmark.config import BenchConfig, resolve_config
from aminoaseed.benchmark.evaluators.base import BenchmarkContext, Evaluation
from aminoaseed.benchmark.evaluators.effectiveness import EffectivenessEvaluator
from aminoaseed.benchmark.loading import TokenizerSource, load_candidates
from aminoaseed.benchmark.probe.identity import compute_sample_output
from aminoaseed.benchmark.probe.saved import SavedProbe, check_probe_directory, write_probe
from aminoaseed.benchmark.publishing import check_output_directory, publish_results
from aminoaseed.benchmark.results import EFFECTIVENESS, BenchmarkResults
from aminoaseed.benchmark.runner import DEFAULT_OUTPUT_ROOT, add_evaluation, create_results
from aminoaseed.data.store import TRAIN
from aminoaseed.data.tasks.task_tables import read_task
from aminoaseed.utils.devices import resolve_device
from aminoaseed.utils.errors import InputError
from aminoaseed.utils.files import hash_json, sanitize_file_name


def train_probe(
    task: str | os.PathLike[str],
    tokenizer: TokenizerSource,
    output_directory: str | os.PathLike[str] | None = None,
    *,
    device: str | None = None,
    precision: str = "fp32",
    config: BenchConfig | None = None,
    **settings: Any,
) -> BenchmarkResults:
    """Train a probe on one task, score its test splits, and save it for `predict_labels`.

    With several seeds, the scores are their mean and the first seed's probe is saved.

    Args:
        task: A task table. It needs a training and a validation split; test splits are optional.
        tokenizer: A loaded tokenizer, or an argument of `load_tokenizer`.
        output_directory: The directory of the probe and its tables; by default one in `lightning_logs`.
        device: The device of the tokenizer and the probe; by default the best available one.
        precision: The tokenizer's precision, `fp32` or `bf16`.
        config: All settings as one object, instead of `settings`.
        settings: The keys of docs/benchmark.md, such as `task_type="regression"` or `probe={"steps": 100}`.

    Returns:
        The scores. Its `directory` attribute is the probe's directory.
    """
    config = resolve_config(config, settings)
    table_path = Path(task).expanduser()
    dataset = read_task(table_path, task_type=config.task_type or config.task_types.get(table_path.stem))
    dataset.validate_splits()
    torch_device = resolve_device(device)
    with load_candidates([tokenizer], config, torch_device, precision) as candidates:
        (candidate,) = candidates
        if output_directory is None:
            job_id = hash_json([dataset.digest, candidate.cache_key, config.get_scoring_settings()])
            name = sanitize_file_name(f"probe-{dataset.name}-{candidate.label}-{job_id[:8]}")
            output_directory = DEFAULT_OUTPUT_ROOT / name
        directory = Path(output_directory).expanduser()
        check_output_directory(directory)
        check_probe_directory(directory)

        context = BenchmarkContext(config, candidates, torch_device)
        evaluator = EffectivenessEvaluator(dataset.name, dataset, context)
        evaluator.log_dataset()
        covered_task = evaluator.select_scored_residues(candidate)
        if covered_task is None:
            raise InputError(f"{candidate.label} does not cover every split of {dataset.name}")
        probe, scores = evaluator.train_and_score(covered_task, candidate)
        if probe is None:
            raise InputError(f"Cannot train a probe on {dataset.name}: {covered_task.describe_degeneracy(TRAIN)}.")

        info = candidate.tokenizer.info
        saved = SavedProbe(
            probe=probe,
            task_name=dataset.name,
            task_type=dataset.task_type,
            classes=list(dataset.classes),
            tokenizer_source=info.name,
            model_id=info.model_id,
            config=config,
            sample_output=compute_sample_output(candidate.tokenizer),
        )
        write_probe(saved, directory)
        results = create_results(context, directory)
        add_evaluation(results, Evaluation(scores), evaluator, candidate, EFFECTIVENESS, dataset.digest)
        publish_results(results, candidates, config, "probe")
    return results

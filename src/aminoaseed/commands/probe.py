"""Train a probe on one task and save it, or predict with a saved probe."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from aminoaseed.benchmark.config import BenchConfig
from aminoaseed.commands.options import SOME_INPUT_FAILED, add_model_options, extract_setting, import_trusted_modules
from aminoaseed.utils.config import build_settings
from aminoaseed.utils.console import report_progress
from aminoaseed.utils.errors import InputError

SETTINGS = "aminoaseed.benchmark.config:BenchConfig"
EXAMPLE = """
aminoaseed probe --tokenizer compact --task sites.csv -o my-probe
aminoaseed probe --load my-probe --predict structures/ -o predictions.csv
aminoaseed probe --load my-probe --predict 1abc.cif -o 1abc-scores.cif
"""


def add_arguments(parser: ArgumentParser) -> None:
    """Add the arguments of `aminoaseed probe` to `parser`."""
    parser.add_argument("settings", nargs="*", metavar="key=value", help="settings of training, listed below")
    parser.add_argument("--tokenizer", help="with --load, the default is the one that the probe was trained on")
    parser.add_argument("--task", type=Path, metavar="TASK.csv", help="train on this table")
    parser.add_argument("--load", type=Path, metavar="DIRECTORY", help="predict with this saved probe")
    parser.add_argument("--predict", nargs="+", metavar="INPUT", help="with --load: structure files and directories")
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        help="the probe's directory (default: one in lightning_logs); with --predict, a .csv table, or a .pdb or .cif "
        "copy of the input with the scores as B-factors",
    )
    add_model_options(parser)


def configure(arguments: Namespace) -> tuple[BenchConfig, list[str]]:
    """Return the validated settings of training, and its inputs: the task and the tokenizer."""
    tokenizers, overrides = extract_setting(arguments.settings, "tokenizer")
    tasks, overrides = extract_setting(overrides, "task")
    task = tasks[-1] if tasks else arguments.task
    tokenizer = tokenizers[-1] if tokenizers else arguments.tokenizer
    if not task or not tokenizer or arguments.load or arguments.predict:
        raise InputError(
            "expected either --tokenizer TOKENIZER --task TASK.csv, or --load DIRECTORY --predict INPUT... -o OUTPUT"
        )
    return build_settings(BenchConfig, overrides=overrides), [str(task), tokenizer]


def run(arguments: Namespace) -> int:
    """Train or predict, and return the exit status."""
    import_trusted_modules(arguments)
    has_prediction_arguments = arguments.load and arguments.predict and arguments.output
    if has_prediction_arguments and not arguments.task and not arguments.settings:
        return _run_prediction(arguments)
    return _run_training(arguments)


def _run_training(arguments: Namespace) -> int:
    config, (task, tokenizer) = configure(arguments)

    with report_progress("Loading libraries"):
        from aminoaseed.benchmark.probe.training import train_probe
        from aminoaseed.report.terminal import print_comparison

    results = train_probe(
        task, tokenizer, arguments.output, device=arguments.device, precision=arguments.precision, config=config
    )
    print_comparison(results, every_split=True)
    print(f"Saved the probe in {results.directory}")
    return 0


def _run_prediction(arguments: Namespace) -> int:
    with report_progress("Loading libraries"):
        from aminoaseed.benchmark.probe.prediction import write_predictions

    predicted_count, failed_count = write_predictions(
        arguments.load,
        arguments.predict,
        arguments.output,
        arguments.tokenizer,
        device=arguments.device,
        precision=arguments.precision,
    )
    print(
        f"Wrote predictions for {predicted_count:,} of {predicted_count + failed_count:,} files to {arguments.output}."
    )
    return SOME_INPUT_FAILED if failed_count else 0

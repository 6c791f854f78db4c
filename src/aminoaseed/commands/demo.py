"""Run a tour on bundled structures: a round trip, a search, two small trainings, a benchmark and a report."""

import shlex
from argparse import ArgumentParser, Namespace
from pathlib import Path

from aminoaseed.commands.options import parse_positive_integer

EXAMPLE = "aminoaseed demo -o demo/"
_QUANTIZER_TARGETS = {"AminoAseed": "reparameterized", "VanillaVQ": "vanilla"}
_TASK_NAMES = ("b_factor", "secondary_structure")
_COMPARED_METRICS = ("rmsd", "lddt", "utilization", "perplexity")
_VALIDATION_COUNT = 8
_PRINTED_HIT_COUNT = 5


def add_arguments(parser: ArgumentParser) -> None:
    """Add the command's arguments to `parser`."""
    parser.add_argument("-o", "--output", type=Path, default=Path("lightning_logs/demo"), help="default: %(default)s")
    parser.add_argument(
        "--steps", type=parse_positive_integer, default=400, help="training steps of each model (default: %(default)s)"
    )


def run(arguments: Namespace) -> int:
    """Print and run each command of the tour. A command that fails ends the process with its exit status."""
    from aminoaseed.data.tasks.example_suite import HELD_OUT, SPLIT_FILE, STRUCTURES, write_example_suite
    from aminoaseed.structures.examples import example_files

    directory = arguments.output
    suite = write_example_suite(directory / "suite", example_files(), _TASK_NAMES)
    _run_command("encode", suite / HELD_OUT, "--tokenizer", "backbone", "-o", directory / "backbone.parquet")
    _run_command("decode", directory / "backbone.parquet", "-o", directory / "backbone-decoded")

    hits_path = directory / "hits.tsv"
    _run_command("search", min((suite / HELD_OUT).iterdir()), "--target", suite / STRUCTURES, "-o", hits_path)
    hit_lines = hits_path.read_text(encoding="utf-8").splitlines()
    print(*hit_lines[:_PRINTED_HIT_COUNT], sep="\n")

    store = directory / "store"
    _run_command("prepare", suite / STRUCTURES, "--split", suite / SPLIT_FILE, "-o", store)
    run_directories = [directory / name for name in _QUANTIZER_TARGETS]
    for run_directory in run_directories:
        _train_and_decode(store, run_directory, suite / HELD_OUT, arguments.steps)
    _print_validation_table(run_directories)

    results = directory / "bench"
    tokenizer_options = [f"--tokenizer={source}" for source in ("compact", "backbone", *run_directories, "3di")]
    _run_command("bench", suite, *tokenizer_options, "-o", results, f"cache={directory / 'cache'}", "probe.steps=100")
    _run_command("report", *run_directories, results, "-o", directory / "report.html")
    return 0


def _run_command(*arguments: object) -> None:
    from aminoaseed.commands import main

    argv = [str(argument) for argument in arguments]
    print(f"\n$ aminoaseed {shlex.join(argv)}", flush=True)
    exit_status = main(argv)
    if exit_status != 0:
        raise SystemExit(exit_status)


def _train_and_decode(store: Path, run_directory: Path, structures: Path, step_count: int) -> None:
    overrides = [
        f"data.path={store}",
        f"model.quantizer.target={_QUANTIZER_TARGETS[run_directory.name]}",
        f"run_dir={run_directory}",
        f"trainer.max_steps={step_count}",
        f"validate_every={max(1, step_count // _VALIDATION_COUNT)}",
    ]
    _run_command("fit", "--config", "demo", *overrides)
    token_file = run_directory.with_suffix(".parquet")
    _run_command("encode", structures, "--tokenizer", run_directory, "-o", token_file)
    _run_command("decode", token_file, "-o", f"{run_directory}-decoded")


def _print_validation_table(run_directories: list[Path]) -> None:
    from aminoaseed.metrics.definitions import get_metric_definition
    from aminoaseed.report.terminal import print_table
    from aminoaseed.results.summary import read_summary

    summaries = [read_summary(run_directory) or {} for run_directory in run_directories]
    rows = []
    for metric in _COMPARED_METRICS:
        name = f"validation/{metric}"
        definition = get_metric_definition(name)
        rows.append([definition.label, *(definition.format_value(summary[name]) for summary in summaries)])
    print()
    print_table("On validation chains", ["", *(directory.name for directory in run_directories)], rows)

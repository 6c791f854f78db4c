"""Score tokenizers on a suite and compare them."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from aminoaseed.benchmark.config import PERSPECTIVES, BenchConfig
from aminoaseed.commands.options import SOME_INPUT_FAILED, add_model_options, extract_setting, import_trusted_modules
from aminoaseed.utils.config import build_settings
from aminoaseed.utils.console import report_progress
from aminoaseed.utils.errors import InputError

SETTINGS = "aminoaseed.benchmark.config:BenchConfig"
EXAMPLE = """
aminoaseed bench suite/ --tokenizer compact --tokenizer 3di --tokenizer mine=my-run -o results/
aminoaseed bench suite/ --tokenizer my-run --only effectiveness protocol=paper 'tasks=[epitope]'
"""


def add_arguments(parser: ArgumentParser) -> None:
    """Add the arguments of `aminoaseed bench` to `parser`."""
    parser.add_argument("suite", type=Path, help="the authors' release, or a directory with tasks/, pairs/ or sets/")
    parser.add_argument("settings", nargs="*", metavar="key=value", help="settings, listed below")
    parser.add_argument(
        "--tokenizer",
        action="append",
        default=[],
        metavar="[LABEL=]TOKENIZER",
        help="a name, run, export, checkpoint, token file or plug-in; repeat it to compare several",
    )
    parser.add_argument("-o", "--output", type=Path, metavar="DIRECTORY", help="default: one in lightning_logs")
    parser.add_argument("--only", action="append", choices=PERSPECTIVES, help="evaluate this perspective; repeatable")
    add_model_options(parser)


def configure(arguments: Namespace) -> tuple[BenchConfig, list[str]]:
    """Return the validated settings, and the inputs: the suite followed by the tokenizers."""
    tokenizers, overrides = extract_setting(arguments.settings, "tokenizer")
    tokenizers += arguments.tokenizer
    if not tokenizers:
        raise InputError("at least one --tokenizer is required")
    config = build_settings(BenchConfig, overrides=overrides)
    if not arguments.suite.is_dir():
        raise InputError(f"{arguments.suite}: no such directory")
    return config, [str(arguments.suite), *tokenizers]


def run(arguments: Namespace) -> int:
    """Run the benchmark, print the comparison and return the exit status."""
    config, (suite, *tokenizers) = configure(arguments)

    with report_progress("Loading libraries"):
        from aminoaseed.benchmark.runner import run_benchmark
        from aminoaseed.report.terminal import print_comparison
        from aminoaseed.results.benchmark_files import RESULTS

    import_trusted_modules(arguments)
    results = run_benchmark(
        suite,
        tokenizers,
        arguments.output,
        only=arguments.only,
        device=arguments.device,
        precision=arguments.precision,
        config=config,
    )
    print_comparison(results)
    print(f"Every score is in {results.directory / RESULTS}.")
    if results.failures:
        print(f"Unreadable structure files that the scores exclude: {len(results.failures):,}.")
        return SOME_INPUT_FAILED
    return 0

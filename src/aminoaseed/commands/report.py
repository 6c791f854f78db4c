"""Compare training runs, benchmark results and sweeps in one offline HTML page, or write the leaderboard as a table."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from aminoaseed.commands.options import SOME_INPUT_FAILED

EXAMPLE = """
aminoaseed report my-run other-run results/ -o report.html
aminoaseed report results/ -o table.tex
"""


def add_arguments(parser: ArgumentParser) -> None:
    """Add the arguments of `aminoaseed report` to `parser`."""
    parser.add_argument(
        "inputs",
        nargs="+",
        type=Path,
        metavar="RUN_OR_RESULTS",
        help="a run, a results directory or its results.csv, a sweep, or a directory of these",
    )
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        default=Path("report.html"),
        help="an .html file for the page, or an .md or .tex file for the leaderboard (default: %(default)s)",
    )
    parser.add_argument("--title", default="Protein structure tokenizers", help="default: %(default)s")


def run(arguments: Namespace) -> int:
    """Write the report and print its path. Return 1 if a corrupt file was skipped."""
    from aminoaseed.report.writer import write_report

    sources = write_report(arguments.inputs, arguments.output, arguments.title)
    print(f"Wrote a report of {sources.describe_contents()}:\n{arguments.output.resolve()}")
    return SOME_INPUT_FAILED if sources.error_collector.errors else 0

"""Filter and split structure files into a memory-mapped store for training."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from aminoaseed.commands.options import SOME_INPUT_FAILED, STRUCTURE_INPUTS, add_workers_option

EXAMPLE = """
aminoaseed prepare structures/ -o store
aminoaseed prepare structures/ --chains chains.txt --paper-rules -o store
"""


def add_arguments(parser: ArgumentParser) -> None:
    """Add the command's arguments to `parser`."""
    parser.add_argument("inputs", nargs="+", metavar="INPUT", help=STRUCTURE_INPUTS)
    parser.add_argument("-o", "--output", required=True, type=Path, metavar="STORE", help="the output directory")
    add_workers_option(parser)

    add_filter = parser.add_argument_group("filters").add_argument
    add_filter("--min-length", type=int, metavar="N", help="drop shorter chains (default: 21)")
    add_filter(
        "--max-composition",
        type=float,
        metavar="FRACTION",
        help="drop chains in which one amino acid exceeds this fraction (default: 0.2)",
    )
    add_filter("--paper-rules", action="store_true", help="use the paper's values for the next three options")
    add_filter("--max-length", type=int, metavar="N", help="drop longer chains (paper: 512)")
    add_filter("--deposited-before", metavar="DATE", help="drop later entries (paper: 2020-05-01)")
    add_filter("--max-resolution", type=float, metavar="ANGSTROMS", help="drop worse resolutions (paper: 9)")
    add_filter("--chains", metavar="FILE", help="keep only the listed chains: paths, or ids such as 1abc or 1abc_A")

    add_split = parser.add_argument_group("split").add_argument
    add_split("--split", metavar="FILE", help="a table with the columns structure, split and optionally chain")
    add_split("--validation-fraction", type=float, metavar="FRACTION", help="without --split (default: 0.1)")
    add_split("--split-seed", type=int, metavar="N", help="without --split (default: 42)")


def run(arguments: Namespace) -> int:
    """Write the store and print its summary. Return 1 if a file gave no chain."""
    from dataclasses import fields

    from aminoaseed.data.config import PrepareConfig
    from aminoaseed.data.prepare import REPORT_FILE, prepare_store
    from aminoaseed.structures.io.inputs import find_structure_files

    options = {field.name: getattr(arguments, field.name) for field in fields(PrepareConfig)}
    config = PrepareConfig(**{name: value for name, value in options.items() if value is not None})
    report = prepare_store(find_structure_files(arguments.inputs), arguments.output, config, arguments.workers)
    print(report)
    print(f"Wrote {arguments.output}. Its {REPORT_FILE} lists everything that was dropped.")
    return SOME_INPUT_FAILED if report.failed_files else 0

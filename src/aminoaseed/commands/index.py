"""Build a search index from structure files, or add to one."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from aminoaseed.commands.encode import add_read_options, get_read_options
from aminoaseed.commands.options import (
    SOME_INPUT_FAILED,
    STRUCTURE_INPUTS,
    add_model_options,
    add_workers_option,
    import_trusted_modules,
    parse_positive_integer,
)

EXAMPLE = """
aminoaseed index structures/ -o structures.index
aminoaseed index more_structures.tar.gz -o structures.index    # adds to it
"""


def add_arguments(parser: ArgumentParser) -> None:
    """Add the arguments of `index` to `parser`."""
    parser.add_argument("inputs", nargs="+", metavar="INPUT", help=STRUCTURE_INPUTS)
    parser.add_argument(
        "-o", "--output", required=True, type=Path, help="the index directory; an existing index is resumed or extended"
    )
    add_encoder_options(parser)


def add_encoder_options(parser: ArgumentParser) -> None:
    """Add the options that `index` and `search` share to `parser`."""
    parser.add_argument("--threads", type=parse_positive_integer, metavar="N", help="default: all cores")
    parser.add_argument("--tokenizer", help="a calibrated run or export (default: that of the index, or `search`)")
    add_read_options(parser)
    add_workers_option(parser)
    add_model_options(parser)


def get_encoder_settings(arguments: Namespace) -> dict[str, Any]:
    """Return the keyword arguments for the options of `add_encoder_options`."""
    settings = {name: getattr(arguments, name) for name in ("tokenizer", "threads", "workers", "device", "precision")}
    if arguments.threads is not None:
        settings["workers"] = min(arguments.workers, arguments.threads // 2)
    return settings | {"read_options": get_read_options(arguments)}


def run(arguments: Namespace) -> int:
    """Index the inputs in `arguments`, print a summary and return the exit status."""
    from aminoaseed.search.indexing import build_index

    import_trusted_modules(arguments)
    summary = build_index(arguments.inputs, arguments.output, **get_encoder_settings(arguments))
    manifest = summary.manifest
    print(
        f"Added {summary.added_count:,} chains to {arguments.output}, which has {manifest.chain_count:,} chains and "
        f"{manifest.residue_count:,} residues in {manifest.byte_count / 1e6:,.1f} MB."
    )
    if summary.existing_count:
        print(f"{summary.existing_count:,} chains were already in it.")
    if summary.failed_files:
        print(f"{len(summary.failed_files):,} files failed; each is named above.")
    return SOME_INPUT_FAILED if summary.failed_files else 0

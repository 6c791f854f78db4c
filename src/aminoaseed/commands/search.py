"""Find similar structures, and write Foldseek's hit table or an HTML page."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from aminoaseed.commands.index import add_encoder_options, get_encoder_settings
from aminoaseed.commands.options import (
    SOME_INPUT_FAILED,
    STRUCTURE_INPUTS,
    import_trusted_modules,
    parse_non_negative_integer,
    parse_positive_integer,
)
from aminoaseed.utils.errors import InputError

if TYPE_CHECKING:
    from aminoaseed.search.searching import SearchResults

EXAMPLE = """
aminoaseed search query.cif --target structures/ -o hits.tsv
aminoaseed search query.cif --target structures.index -o hits.html
aminoaseed search queries/ --target structures.index -o hits.tsv -e 0.01 --format-output query,target,evalue,qtmscore
"""


def add_arguments(parser: ArgumentParser) -> None:
    """Add the arguments of `search` to `parser`."""
    parser.add_argument("queries", nargs="+", metavar="QUERY", help=STRUCTURE_INPUTS)
    parser.add_argument(
        "--target",
        required=True,
        nargs="+",
        action="extend",
        metavar="INDEX_OR_INPUT",
        help="an index from `aminoaseed index`, or structures as for QUERY",
    )
    parser.add_argument("-o", "--output", required=True, type=Path, help="a tab-separated table, or an .html page")
    parser.add_argument("-e", dest="evalue", type=float, default=10.0, help="the largest E-value (default: 10)")
    parser.add_argument(
        "-c", dest="coverage", type=float, default=0.0, help="the least aligned fraction of a chain (default: 0)"
    )
    parser.add_argument(
        "--cov-mode",
        type=int,
        choices=(0, 1, 2),
        default=0,
        help="apply -c to both chains (0, the default), the target (1) or the query (2)",
    )
    parser.add_argument(
        "--max-seqs",
        type=parse_positive_integer,
        default=1000,
        metavar="N",
        help="the most targets that pass the prefilter for each query (default: 1000)",
    )
    parser.add_argument(
        "--exhaustive-search",
        nargs="?",
        choices=("0", "1"),
        const="1",
        help="skip the prefilter and align every target",
    )
    parser.add_argument(
        "--format-output",
        metavar="COLUMNS",
        help="the table's columns, separated by commas (default: query, target, fident, alnlen, mismatch, gapopen, "
        "qstart, qend, tstart, tend, evalue, bits); also qtmscore, ttmscore, alntmscore, lddt, rmsd, qcov, tcov, qlen, "
        "tlen, qaln, taln, cigar, u, t, pident, nident, qseq, tseq",
    )
    parser.add_argument(
        "--max-memory",
        type=parse_non_negative_integer,
        default=1024,
        metavar="MIB",
        help="the size of the part of the index that stays in memory (default: 1024)",
    )
    add_encoder_options(parser)


def run(arguments: Namespace) -> int:
    """Run the search in `arguments`, print a summary and return the exit status."""
    from aminoaseed.search.hit_table import DEFAULT_COLUMNS, write_hit_table
    from aminoaseed.search.searching import search_structures

    is_page = arguments.output.suffix.lower() in (".html", ".htm")
    if is_page and arguments.format_output:
        raise InputError("--format-output selects the columns of a table, but --output is an HTML page")
    import_trusted_modules(arguments)
    results = search_structures(
        arguments.queries,
        arguments.target,
        evalue=arguments.evalue,
        max_seqs=arguments.max_seqs,
        coverage=arguments.coverage,
        coverage_mode=arguments.cov_mode,
        exhaustive=arguments.exhaustive_search == "1",
        max_memory_mb=arguments.max_memory,
        **get_encoder_settings(arguments),
    )
    if is_page:
        from aminoaseed.report.hits import write_hit_page

        hit_count = write_hit_page(results, arguments.output)
    else:
        hit_count = write_hit_table(results, arguments.output, arguments.format_output or DEFAULT_COLUMNS)
    _print_summary(results, hit_count, arguments)
    return SOME_INPUT_FAILED if results.failed_files else 0


def _print_summary(results: SearchResults, hit_count: int, arguments: Namespace) -> None:
    print(
        f"Searched {results.target_count:,} chains with {results.query_count:,} queries, "
        f"and wrote {hit_count:,} hits to {arguments.output}."
    )
    if unmatched_count := results.query_count - results.matched_query_count:
        thresholds = f"-e {arguments.evalue:g}" + (f" and -c {arguments.coverage:g}" if arguments.coverage else "")
        print(f"No hits for {unmatched_count:,} of {results.query_count:,} queries at {thresholds}.")
    if results.failed_files:
        print(f"{len(results.failed_files):,} files failed; each is named above.")

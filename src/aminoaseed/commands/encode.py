"""Encode structure files to a token file, or a whole database to shards."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from aminoaseed.commands.options import (
    SOME_INPUT_FAILED,
    STRUCTURE_INPUTS,
    add_model_options,
    add_workers_option,
    import_trusted_modules,
    parse_positive_integer,
)

if TYPE_CHECKING:
    from aminoaseed.corpus.encoding import EncodingStats
    from aminoaseed.structures.io.options import ReadOptions

EXAMPLE = """
aminoaseed encode structures/ -o tokens.parquet
aminoaseed encode ensemble.cif --chain A --models all --tokenizer 3di -o tokens.fasta
aminoaseed encode trajectory.xtc --topology system.pdb --models all -o frames.parquet
"""


def add_arguments(parser: ArgumentParser) -> None:
    """Add the arguments of `encode` to `parser`."""
    parser.add_argument("inputs", nargs="+", metavar="INPUT", help=STRUCTURE_INPUTS)
    parser.add_argument(
        "-o", "--output", required=True, type=Path, help="a .parquet, .jsonl or .fasta file, or a directory for shards"
    )
    parser.add_argument(
        "--tokenizer",
        help="a name such as backbone or 3di, a run, an export, or hf://OWNER/NAME (default: the default tokenizer)",
    )
    parser.add_argument("--levels", type=parse_positive_integer, default=1, help="tokens per residue (default: 1)")
    parser.add_argument(
        "--no-geometry",
        dest="geometry",
        action="store_false",
        help="skip the `geometry` column, which `decode` needs unless the tokenizer decodes its tokens",
    )
    add_read_options(parser)
    parser.add_argument("--vectors", action="store_true", help="also write the code vector of each residue")
    parser.add_argument("--plddt", action="store_true", help="also write the pLDDT of predicted structures")
    parser.add_argument("--min-plddt", type=float, metavar="X", help="also mark residues with a pLDDT below X")
    parser.add_argument("--compile", action="store_true", help="compile the encoder first; for long jobs on a GPU")
    add_workers_option(parser)
    add_model_options(parser)


def add_read_options(parser: ArgumentParser) -> None:
    """Add `--chain`, `--models` and `--topology` to `parser`. `get_read_options` converts them."""
    parser.add_argument(
        "--chain",
        dest="chain_ids",
        metavar="ID",
        action="extend",
        type=lambda text: [chain_id.strip() for chain_id in text.split(",")],
        help="read only these author chain ids; repeat the option or separate them by commas (default: all)",
    )
    parser.add_argument(
        "--models",
        choices=("first", "all"),
        default="first",
        help="the models of an ensemble or the frames of a trajectory to read (default: first)",
    )
    parser.add_argument("--topology", type=Path, metavar="FILE", help="the structure file of XTC and DCD trajectories")


def get_read_options(arguments: Namespace) -> ReadOptions:
    """Return the selection that the options of `add_read_options` make in `arguments`."""
    from aminoaseed.structures.io.options import ReadOptions

    chain_ids = tuple(arguments.chain_ids) if arguments.chain_ids else None
    return ReadOptions(chain_ids, arguments.models, arguments.topology)


def run(arguments: Namespace) -> int:
    """Encode the inputs in `arguments`, print a summary and return the exit status."""
    from aminoaseed.corpus.encode_job import EncodeSettings, encode_files
    from aminoaseed.corpus.encoding import ColumnOptions

    import_trusted_modules(arguments)
    settings = EncodeSettings(
        tokenizer=arguments.tokenizer,
        levels=arguments.levels,
        geometry=arguments.geometry,
        device=arguments.device,
        precision=arguments.precision,
        compile=arguments.compile,
        columns=ColumnOptions(arguments.vectors, arguments.plddt, arguments.min_plddt),
        read_options=get_read_options(arguments),
        workers=arguments.workers,
    )
    result = encode_files(arguments.inputs, arguments.output, settings)
    if result.statistics is None:
        print(f"Rank {result.rank_info.rank} has written its shards; other ranks have not finished.")
        return 0
    _print_summary(result.statistics, arguments.output, result.failure_table_path)
    # A launcher stops all ranks when one exits with another status than 0.
    has_failed = result.statistics.failed_files and result.rank_info.world_size == 1
    return SOME_INPUT_FAILED if has_failed else 0


def _print_summary(statistics: EncodingStats, output_path: Path, failure_table_path: Path | None) -> None:
    print(f"Wrote {statistics.chain_count:,} chains, {statistics.residue_count:,} residues, to {output_path}.")
    if statistics.max_rmsd:
        mean_rmsd = statistics.rmsd_sum / statistics.chain_count
        print(f"Round trip RMSD: mean {mean_rmsd:.2f} Å, worst {statistics.max_rmsd:.2f} Å.")
    if failed_count := len(statistics.failed_files):
        location = f"in {failure_table_path}" if failure_table_path else "above"
        print(f"{failed_count:,} of {failed_count + statistics.file_count:,} files failed; each is named {location}.")

"""Decode a token file, or bare ids, to backbone structures."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from aminoaseed.commands.options import add_model_options, import_trusted_modules

EXAMPLE = """
aminoaseed decode tokens.parquet -o decoded/
aminoaseed decode sampled_ids.txt --tokenizer backbone -o decoded/
"""


def add_arguments(parser: ArgumentParser) -> None:
    """Add the arguments of `decode` to `parser`."""
    parser.add_argument(
        "tokens", type=Path, help="a token file, a directory of shards, or text with one chain's ids on each line"
    )
    parser.add_argument(
        "-o", "--output", required=True, type=Path, metavar="DIRECTORY", help="where to write the structure files"
    )
    parser.add_argument("--tokenizer", help="default: the tokenizer that the token file records")
    parser.add_argument(
        "--format",
        choices=("pdb", "cif"),
        default="pdb",
        help="default: pdb, or cif for a structure that does not fit the PDB format",
    )
    parser.add_argument("--split-chains", action="store_true", help="write one file for each chain, not each structure")
    add_model_options(parser)


def run(arguments: Namespace) -> int:
    """Decode the token file in `arguments`, print a summary and return the exit status."""
    from aminoaseed.corpus.decoding import decode_token_file

    import_trusted_modules(arguments)
    result = decode_token_file(
        arguments.tokens,
        arguments.output,
        arguments.tokenizer,
        file_format=arguments.format,
        split_chains=arguments.split_chains,
        device=arguments.device,
        precision=arguments.precision,
    )
    print(f"Wrote {result.chain_count:,} chains in {result.file_count:,} files to {arguments.output}.")
    if result.renamed_count:
        print(
            f"{result.renamed_count:,} files have a suffix such as -2, because another file has their name. "
            "The remarks at the top of each file name its source."
        )
    print(result.accuracy)
    return 0

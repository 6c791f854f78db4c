"""Rank residues by how much their environment differs between two conformers."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from aminoaseed.commands.options import add_model_options, import_trusted_modules

EXAMPLE = "aminoaseed diff 1ake.cif.gz 4ake.cif.gz --chain A -o diff.csv --b-factors diff.pdb"
_PRINTED_ROW_COUNT = 10


def add_arguments(parser: ArgumentParser) -> None:
    """Add the command's arguments to `parser`."""
    add = parser.add_argument
    add("first", type=Path, metavar="FIRST", help="a structure file")
    add("second", type=Path, metavar="SECOND", help="another structure of the same protein")
    add("-o", "--output", type=Path, metavar="TABLE.csv", help="write all residues, most different first")
    add("--b-factors", type=Path, metavar="FILE", help="write FIRST to this .pdb or .cif with the scores as B-factors")
    add("--chain", metavar="ID", help="compare only this chain of FIRST (default: all that have a match)")
    add("--second-chain", metavar="ID", help="compare only this chain of SECOND")
    add("--tokenizer", help="a tokenizer with latents or continuous vectors (default: that of `encode`)")
    add_model_options(parser)


def run(arguments: Namespace) -> int:
    """Compare the structures and print the most different residues."""
    from aminoaseed.corpus.diff import compare_conformers
    from aminoaseed.tokenizers.registry import load_tokenizer

    import_trusted_modules(arguments)
    tokenizer = load_tokenizer(
        arguments.tokenizer, geometry=False, device=arguments.device, precision=arguments.precision
    )
    differences = compare_conformers(
        arguments.first,
        arguments.second,
        arguments.output,
        tokenizer=tokenizer,
        chain_id=arguments.chain,
        second_chain_id=arguments.second_chain,
        structure_output_path=arguments.b_factors,
    )
    print("rank  chain  residue     score")
    for row in differences[:_PRINTED_ROW_COUNT]:
        print(f"{row.rank:>4}  {row.chain:>5}  {row.amino_acid + row.residue:>7}  {row.score:>8.3f}")
    for path in filter(None, (arguments.output, arguments.b_factors)):
        print(f"Wrote {path}.")
    return 0

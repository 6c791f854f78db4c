"""Write a tokenizer's weights, model card and Hugging Face vocabulary to a directory."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from aminoaseed.commands.options import add_import_option, import_trusted_modules

EXAMPLE = """
aminoaseed export lightning_logs/my_run -o my_tokenizer/
"""


def add_arguments(parser: ArgumentParser) -> None:
    """Add the arguments of `export` to `parser`."""
    parser.add_argument("tokenizer", help="a shipped tokenizer, a run, an export or a checkpoint of the paper")
    parser.add_argument(
        "-o", "--output", required=True, type=Path, metavar="DIRECTORY", help="where to write the files"
    )
    add_import_option(parser)


def run(arguments: Namespace) -> int:
    """Export the tokenizer in `arguments` and return the exit status."""
    from aminoaseed.tokenizers.export import export_tokenizer

    import_trusted_modules(arguments)
    export_tokenizer(arguments.tokenizer, arguments.output)
    print(f"Wrote the weights, a model card and a Hugging Face vocabulary to {arguments.output}.")
    return 0

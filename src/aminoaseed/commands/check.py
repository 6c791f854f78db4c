"""Run a tokenizer on bundled chains, and report its capabilities and defects."""

from argparse import ArgumentParser, Namespace

from aminoaseed.commands.options import SOME_INPUT_FAILED, add_model_options, import_trusted_modules

EXAMPLE = """
aminoaseed check my_tokenizer:Burial
aminoaseed check lightning_logs/my_run --import my_quantizer
"""


def add_arguments(parser: ArgumentParser) -> None:
    """Add the arguments of `check` to `parser`."""
    parser.add_argument("tokenizer", help="module:object, a run, an export, a token file or a name")
    add_model_options(parser)


def run(arguments: Namespace) -> int:
    """Check the tokenizer in `arguments`, print the report and return the exit status."""
    from aminoaseed.tokenizers.diagnostics import check_tokenizer
    from aminoaseed.tokenizers.registry import load_tokenizer

    import_trusted_modules(arguments)
    tokenizer = load_tokenizer(arguments.tokenizer, device=arguments.device, precision=arguments.precision)
    report = check_tokenizer(tokenizer)
    print(f"{arguments.tokenizer}: {'; '.join(report.properties)}.")
    print("\n".join(report.violations) or "Nothing is wrong.")
    return SOME_INPUT_FAILED if report.violations else 0

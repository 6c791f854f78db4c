"""Token files: one row for each chain, as Parquet, JSON Lines or FASTA. docs/token-files.md defines the format."""

from aminoaseed.tokenizers.token_file.reading import SUCCESS_FILE, is_token_file, iterate_token_file, read_token_file
from aminoaseed.tokenizers.token_file.writing import FASTA_SUFFIXES, SUFFIXES, check_output_path, write_token_file

__all__ = [
    "FASTA_SUFFIXES",
    "SUCCESS_FILE",
    "SUFFIXES",
    "check_output_path",
    "is_token_file",
    "iterate_token_file",
    "read_token_file",
    "write_token_file",
]

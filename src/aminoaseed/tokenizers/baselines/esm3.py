"""The structure encoder of ESM3 (Hayes et al., 2025)."""

from aminoaseed.models.checkpoints.convert import convert_checkpoint
from aminoaseed.tokenizers.base import LoadOptions, Tokenizer
from aminoaseed.tokenizers.trained import TrainedTokenizer


class Esm3Tokenizer(TrainedTokenizer):
    """Return the tokens of `ESM3.encode`, which numbers the residues of a chain consecutively."""

    def __init__(self, options: LoadOptions) -> None:
        super().__init__(convert_checkpoint(options.weights_path), options)
        self._module.uses_residue_numbers = False

    def with_paper_protocol(self) -> Tokenizer:
        """Return a variant that reads the author's residue numbers, as StructTokenBench does."""
        variant = self._create_paper_variant()
        variant._module.uses_residue_numbers = True
        return variant

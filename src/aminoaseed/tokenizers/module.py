"""A trained tokenizer as a torch module, for use inside another model."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple, Self

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor, nn
from torch.nn import functional as F

from aminoaseed.models.autoencoder import Autoencoder
from aminoaseed.models.batch import Batch, encode_amino_acids
from aminoaseed.models.layers.basic import disable_autocast
from aminoaseed.models.layout import build_layout
from aminoaseed.structures.geometry import compute_carbonyl_oxygens, find_peptide_bonds
from aminoaseed.utils.errors import InputError

_UNKNOWN_AMINO_ACID = int(encode_amino_acids("X")[0])


class TokenizerOutput(NamedTuple):
    """Hold the output of `TokenizerModule` for a padded batch. Every tensor is zero where the mask is false.

    Attributes:
        tokens: `[B, L]` ids, or `[B, L, levels]` for several levels.
        vectors: `[B, L, vector_dim]`, as `encode` returns them. Where they are the codes, they equal `quantized`.
        latents: `[B, L, code_dim]` encoder output, which is differentiable with respect to the coordinates.
        quantized: `[B, L, code_dim]` decoder input for `tokens`, with the straight-through gradient of `latents`.
    """

    tokens: Tensor
    vectors: Tensor
    latents: Tensor
    quantized: Tensor


class TokenizerModule(nn.Module):
    """Run a frozen autoencoder on batches of coordinates. It stays in evaluation mode.

    Args:
        autoencoder: The trained network.
        levels: The number of tokens for each residue.
        dtype: The type of matrix products, `torch.float32` or `torch.bfloat16`.
    """

    codebooks: Tensor
    vector_tables: Tensor
    uses_residue_numbers = True
    """False to number the residues of each chain from 1, whatever numbers they have."""

    def __init__(self, autoencoder: Autoencoder, levels: int, dtype: torch.dtype) -> None:
        super().__init__()
        self.autoencoder = autoencoder
        self._uses_bf16 = dtype == torch.bfloat16
        autoencoder.encoder.freeze(dtype)
        codebooks = autoencoder.quantizer.codebooks()[:levels].detach().float()
        vector_tables = autoencoder.quantizer.vector_tables()[:levels].detach().float()
        first_tokens = codebooks.new_zeros(1, levels, dtype=torch.int64)
        self._decoder_dim = autoencoder.quantizer.look_up_codes(first_tokens, codebooks).shape[1]
        self.vectors_are_codes = torch.equal(codebooks, vector_tables)
        self.register_buffer("codebooks", codebooks, persistent=False)
        self.register_buffer("vector_tables", vector_tables, persistent=False)
        self.eval()

    def train(self, mode: bool = True) -> Self:
        """Ignore `mode`, so that training a parent module does not enable the encoder's coordinate noise."""
        return super().train(False)

    def replace_vector_tables(self, vector_tables: Float[Tensor, "levels codes vector_dim"]) -> None:
        """Return rows of `vector_tables` as `vectors` from now on. Tokens do not change."""
        self.vector_tables = vector_tables
        self.vectors_are_codes = False

    def forward(
        self,
        coords: Float[Tensor, "B L atoms 3"],
        mask: Bool[Tensor, "B L"] | None = None,
        residue_numbers: Int[Tensor, "B L"] | None = None,
    ) -> TokenizerOutput:
        """Encode a padded batch on the device of this module.

        Args:
            coords: `[B, L, 3 or 4, 3]` coordinates of N, CA, C and optionally O, in Å.
            mask: `[B, L]`, true for a residue. Coordinates at other positions are never read. Default: all true.
            residue_numbers: `[B, L]` author numbers, for an encoder that reads them. Default: the positions.
        """
        if coords.ndim != 4 or coords.shape[2:] not in ((3, 3), (4, 3)):
            raise InputError(f"coords has shape {tuple(coords.shape)}; expected [B, L, 3 or 4, 3]")
        mask, lengths = _validate_mask(mask, coords)
        indices = mask.nonzero(as_tuple=True)
        packed_coords = coords[indices].float()
        if not packed_coords[:, :3].isfinite().all():
            raise InputError("coords has an N, CA or C that is not finite where mask is true")
        packed_coords = F.pad(packed_coords, (0, 0, 0, 4 - coords.shape[2]), value=torch.nan)
        packed_numbers = indices[1] + 1 if residue_numbers is None else residue_numbers[indices]
        amino_acids = torch.full_like(packed_numbers, _UNKNOWN_AMINO_ACID)
        batch = Batch(packed_coords, packed_numbers, amino_acids, build_layout(lengths).to(coords.device))

        latents = self.compute_latents(batch)
        tokens = self.assign_tokens(latents)
        codes = self.autoencoder.quantizer.look_up_codes(tokens, self.codebooks)
        # A quantizer may append columns to its codes. Those get no gradient.
        quantized = codes + F.pad(latents - latents.detach(), (0, self._decoder_dim - latents.shape[1]))
        padded_tokens = _pad(tokens, indices, mask).squeeze(2)
        padded_quantized = _pad(quantized, indices, mask)
        padded_vectors = padded_quantized
        if not self.vectors_are_codes:
            # Looked up after padding, which avoids a copy of the widest tensor.
            padded_vectors = sum_table_rows(self.vector_tables, padded_tokens.view(mask.numel(), -1))
            padded_vectors = padded_vectors.view(*mask.shape, -1).mul_(mask[..., None])
        return TokenizerOutput(padded_tokens, padded_vectors, _pad(latents, indices, mask), padded_quantized)

    def decode(self, values: Tensor, mask: Bool[Tensor, "B L"] | None = None) -> Float[Tensor, "B L 4 3"]:
        """Decode a padded batch to the coordinates of N, CA, C and O, each chain in an arbitrary frame.

        Args:
            values: Integer tokens, `[B, L]` or `[B, L, levels]`, or `[B, L, code_dim]` floating-point vectors such as
                `quantized`. The output is differentiable with respect to the vectors.
            mask: `[B, L]`, true for a residue. Default: all true.
        """
        if not self.autoencoder.decodes_tokens:
            raise InputError("this tokenizer has no decoder for its tokens")
        levels, codebook_size, _ = self.codebooks.shape
        if values.ndim == 2:
            values = values[..., None]
        expected_dim = self._decoder_dim if values.is_floating_point() else levels
        if values.ndim != 3 or values.shape[2] != expected_dim:
            raise InputError(f"values has shape {tuple(values.shape)}; expected [B, L, {expected_dim}]")
        mask, lengths = _validate_mask(mask, values)
        indices = mask.nonzero(as_tuple=True)
        packed_values = values[indices]
        if values.is_floating_point():
            return _pad(self._decode_vectors(packed_values.float(), lengths), indices, mask)
        if packed_values.min() < 0 or packed_values.max() >= codebook_size:
            raise InputError(f"token ids must be from 0 to {codebook_size - 1} where mask is true")
        return _pad(self.decode_tokens(packed_values.long(), lengths), indices, mask)

    def compute_latents(self, batch: Batch) -> Float[Tensor, "residues code_dim"]:
        """Return the encoder output for a packed `batch`."""
        if not self.uses_residue_numbers:
            sequential_numbers = torch.arange(len(batch.coords), device=batch.coords.device)
            batch = batch._replace(residue_numbers=sequential_numbers)
        with self._select_precision():
            return self.autoencoder.compute_latents(batch)

    def assign_tokens(self, latents: Float[Tensor, "residues code_dim"]) -> Int[Tensor, "residues levels"]:
        """Return the tokens of packed `latents`."""
        with disable_autocast(latents):
            return self.autoencoder.quantizer.assign_levels(latents.detach(), self.codebooks)

    def decode_tokens(self, tokens: Int[Tensor, "residues levels"], lengths: Sequence[int]) -> Tensor:
        """Return `[residues, 4, 3]` coordinates for the packed `tokens` of chains with `lengths`."""
        return self._decode_vectors(self.autoencoder.quantizer.look_up_codes(tokens, self.codebooks), lengths)

    def _decode_vectors(self, vectors: Tensor, lengths: Sequence[int]) -> Tensor:
        with self._select_precision():
            backbone = self.autoencoder.decode_vectors(vectors, lengths)
        is_bonded = find_peptide_bonds(backbone)
        last_indices = torch.tensor(lengths).cumsum(0) - 1
        is_bonded[last_indices] = False
        oxygens = compute_carbonyl_oxygens(backbone, is_bonded)
        return torch.cat([backbone, oxygens[:, None]], dim=1)

    @contextmanager
    def _select_precision(self) -> Iterator[None]:
        # Also disables the caller's autocast, which would change the tokens.
        with torch.autocast(self.codebooks.device.type, torch.bfloat16, enabled=self._uses_bf16):
            yield


def _validate_mask(mask: Tensor | None, values: Tensor) -> tuple[Tensor, tuple[int, ...]]:
    """Return the boolean mask of padded `values`, and the length of each chain that has residues."""
    if mask is None:
        mask = values.new_ones(values.shape[:2], dtype=torch.bool)
    if mask.shape != values.shape[:2]:
        raise InputError(f"mask has shape {tuple(mask.shape)}; expected {tuple(values.shape[:2])}")
    mask = mask.to(values.device, torch.bool)
    lengths = tuple(length for length in mask.sum(1).tolist() if length)
    if not lengths:
        raise InputError("mask selects no residue")
    return mask, lengths


def sum_table_rows(tables: Float[Tensor, "levels codes dim"], tokens: Int[Tensor, "residues levels"]) -> Tensor:
    """Return the `[residues, dim]` sums of the rows of `tables` that `tokens` index, one row from each level."""
    vectors = F.embedding(tokens[:, 0], tables[0])
    for level in range(1, len(tables)):
        vectors += F.embedding(tokens[:, level], tables[level])
    return vectors


def _pad(packed: Tensor, indices: tuple[Tensor, ...], mask: Tensor) -> Tensor:
    padded = packed.new_zeros(*mask.shape, *packed.shape[1:])
    return padded.index_put_(indices, packed)

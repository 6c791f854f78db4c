"""The frozen features of a task, stored as a table of vectors and integer keys into it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from jaxtyping import Float, Int
from numpy.typing import NDArray
from torch import Tensor

from aminoaseed.benchmark.candidates import Features
from aminoaseed.benchmark.config import CODES, CONTINUOUS, BenchConfig
from aminoaseed.data.tasks.task import Example, TaskType
from aminoaseed.models.batch import AMINO_ACID_CLASSES, encode_amino_acids
from aminoaseed.tokenizers.base import Tokenizer

ITEM_CHUNK_SIZE = 4096
# The layout of the embedding table is part of the format of a saved probe.
PADDING_ID = 0
_MASK_ID = 1
_FIRST_AMINO_ACID_ID = 2
_FIRST_POSITION_ID = _FIRST_AMINO_ACID_ID + AMINO_ACID_CLASSES
_POSITION_COUNT = 700
_MIN_RELATIVE_STD = 0.1
_MAX_DEVICE_MEMORY_FRACTION = 0.5


class ProbeFeatures(NamedTuple):
    """Hold what one tokenizer gives a probe."""

    tokenizer: Tokenizer
    representation: str
    """`codes`, `ids` or `continuous`."""
    chain_features: Sequence[Features]
    """The features of each example. They must cover all of its labeled residues."""


class ProbeInputs:
    """Hold the inputs of a probe for the labeled residues of all examples.

    An item is one input row of the probe: a residue or, if the features are pooled in advance, an example. Its key
    is `level_count` row indices into `table`, whose rows are summed, followed by ids of learned embeddings. A
    discrete tokenizer therefore takes a few integers for each residue, whatever the width of its vectors.

    Args:
        examples: The labeled chains.
        task_type: The type of their labels.
        features: The tokenizer's output for `examples`.
        config: The settings, of which the protocol, `mask` and `amino_acids` apply.
        mask_seed: The seed that selects the masked residues, or None to mask none.

    Attributes:
        lengths: The number of labeled residues of each example, `[example_count]`.
        table: Frozen vectors, `[row_count, width]`. The last row is zero, for masked residues. `width` may be 0.
        keys: `[key_count, level_count + id_column_count]`.
        embedding_count: The number of rows of the probe's embedding table.
        shares_equal_keys: Whether residues with equal keys are computed once in a batch.
        pools_in_head: Whether the probe itself averages the items of each example.
    """

    table: Tensor
    keys: Tensor

    def __init__(
        self,
        examples: Sequence[Example],
        task_type: TaskType,
        features: ProbeFeatures,
        config: BenchConfig,
        mask_seed: int | None,
    ) -> None:
        labeled_positions = [np.flatnonzero(~np.isnan(example.labels)) for example in examples]
        self.lengths = np.array([len(positions) for positions in labeled_positions])
        self.embedding_count = _FIRST_POSITION_ID
        values, masks, amino_acid_ids = [], [], []
        for example, positions, covered in zip(examples, labeled_positions, features.chain_features, strict=True):
            values.append(covered.values[np.searchsorted(covered.positions, positions)])
            masks.append(_sample_mask(example, config.mask, mask_seed)[positions])
            amino_acid_ids.append(_FIRST_AMINO_ACID_ID + encode_amino_acids(example.chain.sequence)[positions])
        is_masked = np.concatenate(masks)

        id_columns = []
        if config.mask:
            id_columns.append(np.where(is_masked, _MASK_ID, PADDING_ID))
        if config.amino_acids:
            id_columns.append(np.concatenate(amino_acid_ids))
        standardizes_features = config.evaluation_protocol.standardizes_features
        if not standardizes_features:
            offsets = np.concatenate([positions - positions[0] for positions in labeled_positions])
            id_columns.append(_FIRST_POSITION_ID + offsets.clip(max=_POSITION_COUNT - 1))
            self.embedding_count += _POSITION_COUNT
        self._set_table_and_keys(features, values, is_masked, id_columns)

        self.pools_in_head = task_type.is_per_chain and not standardizes_features
        self._item_counts = self.lengths
        if task_type.is_per_chain and standardizes_features:
            self._pool_examples()
        self._item_starts = self._item_counts.cumsum() - self._item_counts
        self._key_indices = np.arange(len(self.keys))
        has_repeated_keys = features.representation != CONTINUOUS and not task_type.is_per_chain
        # The layer-norm probe applies dropout to its input, so it cannot share work between equal keys.
        self.shares_equal_keys = has_repeated_keys and standardizes_features
        if self.shares_equal_keys:
            self._deduplicate_keys()

    @property
    def width(self) -> int:
        """The width of the frozen vectors."""
        return self.table.shape[1]

    @property
    def has_embedding_ids(self) -> bool:
        """Whether the keys contain ids of learned embeddings."""
        return self.keys.shape[1] > self.level_count

    def get_key_indices(self, example_indices: Sequence[int]) -> NDArray[np.int64]:
        """Return the row of `keys` for each item of these examples, `[item_count]`."""
        starts = self._item_starts[list(example_indices)]
        stops = starts + self._item_counts[list(example_indices)]
        return np.concatenate([self._key_indices[start:stop] for start, stop in zip(starts, stops, strict=True)])

    def look_up(self, key_indices: Int[Tensor, " items"]) -> tuple[Float[Tensor, "items width"], Tensor]:
        """Return the frozen vectors and the embedding ids of these rows of `keys`, on the device of `key_indices`."""
        keys = self.keys.index_select(0, key_indices.to(self.keys.device))
        vectors = self.table.index_select(0, keys[:, 0])
        for level in range(1, self.level_count):
            vectors += self.table.index_select(0, keys[:, level])
        return vectors.to(key_indices.device), keys[:, self.level_count :].to(key_indices.device)

    def move_to(self, device: torch.device) -> None:
        """Move `table` and `keys` to a CUDA `device` if they need at most half of its free memory."""
        if device.type != "cuda":
            return
        free_byte_count, _ = torch.cuda.mem_get_info(device)
        if self.table.nbytes + self.keys.nbytes <= _MAX_DEVICE_MEMORY_FRACTION * free_byte_count:
            self.table = self.table.to(device)
            self.keys = self.keys.to(device)

    def compute_mean_and_std(self, example_indices: Sequence[int]) -> tuple[Tensor, Tensor]:
        """Return each channel's mean and standard deviation over the unmasked items of these examples."""
        key_indices, counts = torch.from_numpy(self.get_key_indices(example_indices)).unique(return_counts=True)
        is_masked = self.keys[key_indices, 0] == len(self.table) - 1
        weights = torch.where(is_masked, 0, counts).double()
        weights /= weights.sum().clamp(min=1)
        mean, mean_square = torch.zeros(2, self.width, dtype=torch.float64)
        for indices, chunk_weights in zip(
            key_indices.split(ITEM_CHUNK_SIZE), weights.split(ITEM_CHUNK_SIZE), strict=True
        ):
            vectors = self.look_up(indices)[0].double()
            mean += chunk_weights @ vectors
            mean_square += chunk_weights @ vectors.square()
        std = (mean_square - mean.square()).clamp(min=0).sqrt()
        # Without a floor, a channel that is almost constant in training would be amplified to pure noise.
        std = std.clamp(min=_MIN_RELATIVE_STD * float(std.mean().nan_to_num()))
        return mean.float(), torch.where(std > 1e-6, std, 1).float()

    def standardize(self, mean: Float[Tensor, " width"], std: Float[Tensor, " width"]) -> None:
        """Scale `table` in place, so that `look_up` returns `(vector - mean) / std` for unmasked items."""
        self.table[:-1].sub_(mean / self.level_count).div_(std)

    def _set_table_and_keys(
        self,
        features: ProbeFeatures,
        values: list[NDArray[Any]],
        is_masked: NDArray[np.bool_],
        id_columns: list[NDArray[Any]],
    ) -> None:
        residue_count = len(is_masked)
        if features.representation == CONTINUOUS:
            table_blocks = values
            table_rows = np.arange(residue_count)[None]
        else:
            codebook_size = features.tokenizer.info.codebook_size or 0
            tokens = np.concatenate(values).reshape(residue_count, -1).T
            table_rows = tokens + codebook_size * np.arange(len(tokens))[:, None]
            if features.representation == CODES and features.tokenizer.codebooks is not None:
                table_blocks = list(features.tokenizer.codebooks)
            else:
                id_columns.extend(np.where(is_masked, PADDING_ID, self.embedding_count + table_rows))
                self.embedding_count += codebook_size * len(tokens)
                table_blocks = [np.zeros((1, 0), np.float32)]
                table_rows = np.zeros((1, residue_count), int)
        self.table = torch.from_numpy(np.concatenate([*table_blocks, np.zeros_like(table_blocks[0][:1])]))
        self.level_count = len(table_rows)
        table_rows = np.where(is_masked, len(self.table) - 1, table_rows)
        self.keys = torch.from_numpy(np.stack([*table_rows, *id_columns], axis=1))

    def _pool_examples(self) -> None:
        """Replace each example's items with one: its mean vector, followed by the frequencies of its ids."""
        frequency_count = self.embedding_count if self.has_embedding_ids else 0
        table = torch.zeros(len(self.lengths) + 1, self.width + frequency_count)
        for index, key_indices in enumerate(torch.arange(len(self.keys)).split(self.lengths.tolist())):
            vectors, embedding_ids = self.look_up(key_indices)
            table[index, : self.width] = vectors.mean(0, dtype=torch.float64)
            table[index, self.width :] = embedding_ids.flatten().bincount(minlength=frequency_count) / len(key_indices)
        self.table = table
        self.level_count = 1
        self.keys = torch.arange(len(self.lengths))[:, None]
        self._item_counts = np.ones_like(self.lengths)

    def _deduplicate_keys(self) -> None:
        """Keep each distinct key once, in lexicographic order. This is much faster than `unique(axis=0)`."""
        ranks = np.zeros(len(self.keys), dtype=np.int64)
        for column in self.keys.numpy().T:
            _, ranks = np.unique(ranks * (column.max() + 1) + column, return_inverse=True)
        representative_indices = np.empty(ranks.max() + 1, dtype=np.int64)
        representative_indices[ranks] = np.arange(len(ranks))
        self.keys = self.keys[representative_indices]
        self._key_indices = ranks


def _sample_mask(example: Example, fraction: float, seed: int | None) -> NDArray[np.bool_]:
    """Return `[residue_count]` flags that depend only on the chain and `seed`, so all tokenizers get the same."""
    if not fraction or seed is None:
        return np.zeros(len(example.chain), dtype=bool)
    generator = np.random.default_rng([seed, int(example.chain.digest, 16)])
    return generator.random(len(example.chain)) < fraction

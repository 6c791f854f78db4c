"""The tokenizer of a search, with its calibration, and the threads that run it."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from aminoaseed.search.calibration import CALIBRATION_FILE, Calibration, read_calibration
from aminoaseed.search.kernels.profiles import QueryProfile, build_profile
from aminoaseed.search.kernels.targets import LEVEL_COUNT, Targets, pack_targets
from aminoaseed.structures.chain import Chain
from aminoaseed.tokenizers.base import Tokenizer
from aminoaseed.tokenizers.registry import get_shipped_directory, load_tokenizer
from aminoaseed.tokenizers.weights import resolve_weights_path
from aminoaseed.utils.batching import batch_by_size
from aminoaseed.utils.errors import InputError

SEARCH_TOKENIZER = "search"
_RESIDUE_BATCH_SIZE = 2048


@dataclass(frozen=True)
class SearchEncoder:
    """Encode targets and queries with `tokenizer`, which has `LEVEL_COUNT` levels and unit-length latents."""

    tokenizer: Tokenizer

    def encode_targets(self, chains: Sequence[Chain], executor: Executor) -> Targets:
        """Encode and pack one or more `chains` in the threads of `executor`."""
        tokens = _map_batches(self._compute_tokens, chains, executor)
        return pack_targets([chain.sequence for chain in chains], tokens, [chain.coords[:, 1] for chain in chains])

    def build_profiles(self, chains: Sequence[Chain], executor: Executor) -> list[QueryProfile]:
        """Build the profile of each of `chains` in the threads of `executor`."""
        return _map_batches(self._build_batch_profiles, chains, executor)

    def _compute_tokens(self, chains: list[Chain]) -> list[NDArray[np.uint16]]:
        return [np.asarray(encoding.tokens, np.uint16) for encoding in self.tokenizer.encode(chains)]

    def _build_batch_profiles(self, chains: list[Chain]) -> list[QueryProfile]:
        codebooks = np.asarray(self.tokenizer.codebooks)
        pairs = zip(chains, self.tokenizer.latents(chains), strict=True)
        return [build_profile(chain.sequence, chain.coords[:, 1], latents, codebooks) for chain, latents in pairs]


def load_search_tokenizer(
    source: str | os.PathLike[str] | None, device: str | None = None, precision: str = "fp32"
) -> tuple[Tokenizer, Calibration]:
    """Load a tokenizer that is calibrated for search.

    Args:
        source: A shipped name, a run or an export. None selects `SEARCH_TOKENIZER`.
        device: The torch device, or None for the fastest available.
        precision: "fp32" or "bf16".
    """
    source = SEARCH_TOKENIZER if source is None else source
    if isinstance(source, str):
        source = source.removesuffix(f":levels={LEVEL_COUNT}")
    directory = find_export_directory(source)
    if not (directory / CALIBRATION_FILE).is_file():
        raise InputError(
            f"{source} is not a search tokenizer: it has no {CALIBRATION_FILE}. Omit --tokenizer, or pass a "
            "calibrated run of the preset `search`."
        )
    calibration = read_calibration(directory)
    tokenizer = load_tokenizer(source, levels=LEVEL_COUNT, device=device, precision=precision)
    if tokenizer.info.id != calibration.tokenizer_id:
        raise InputError(f"{source}: {CALIBRATION_FILE} was fitted for other weights; calibrate the tokenizer again")
    codebook_size = tokenizer.info.codebook_size or 0
    if not calibration.decoys or np.concatenate(calibration.decoys).max(initial=0) >= codebook_size:
        raise InputError(f"{source}: {CALIBRATION_FILE} is corrupt: it needs decoys with tokens below {codebook_size}")
    return tokenizer, calibration


def find_export_directory(source: str | os.PathLike[str]) -> Path:
    """Return the directory with the weights of `source`, which is a shipped name, a run or an export."""
    shipped_directory = get_shipped_directory(source) if isinstance(source, str) else None
    return shipped_directory or resolve_weights_path(Path(source).expanduser())


def resolve_thread_count(threads: int | None) -> int:
    """Return `threads`, or the number of available cores if it is None."""
    if threads is not None and threads < 1:
        raise InputError(f"threads must be at least 1, not {threads}")
    return threads or os.process_cpu_count() or 1


@contextmanager
def open_thread_pool(thread_count: int) -> Iterator[Executor]:
    """Yield an executor of `thread_count` threads, within which torch and BLAS start no further threads."""
    previous_count = torch.get_num_threads()
    executor = ThreadPoolExecutor(thread_count, initializer=torch.set_num_threads, initargs=(1,))
    try:
        with threadpool_limits(1, user_api="blas"):
            yield executor
    finally:
        executor.shutdown(cancel_futures=True)
        torch.set_num_threads(previous_count)


def _map_batches[Result](
    function: Callable[[list[Chain]], list[Result]], chains: Sequence[Chain], executor: Executor
) -> list[Result]:
    batches = executor.map(function, batch_by_size(chains, _RESIDUE_BATCH_SIZE))
    return [result for batch in batches for result in batch]

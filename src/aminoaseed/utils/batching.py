"""Grouping of a stream into batches of bounded size."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any


def batch_by_size[Item](items: Iterable[Item], total: int, size: Callable[[Any], int] = len) -> Iterator[list[Item]]:
    """Yield lists of consecutive `items`. A list ends when the sum of `size(item)` reaches `total`."""
    batch: list[Item] = []
    batch_size = 0
    for item in items:
        batch.append(item)
        batch_size += size(item)
        if batch_size >= total:
            yield batch
            batch = []
            batch_size = 0
    if batch:
        yield batch

"""The geometry codec's codebook: k-means on the positions of the next residue's atoms in a residue's frame."""

from collections.abc import Iterable

import numpy as np
import torch
from sklearn.cluster import KMeans
from threadpoolctl import threadpool_limits

from aminoaseed.models.codec.geometry_codec import (
    Array,
    compute_backbone_frames,
    compute_frame_atoms,
    convert_frames_to_vectors,
)
from aminoaseed.structures.geometry import find_peptide_bonds
from aminoaseed.utils.errors import InputError

_SAMPLES_PER_CODE = 200
_MAX_ITERATION_COUNT = 25


def fit_codebook(backbones: Iterable[Array], codebook_size: int) -> Array:
    """Fit a codebook to the relative transforms across the peptide bonds of training chains.

    Args:
        backbones: `[residue_count, 3 or 4, 3]` coordinates. Only as many as needed are read.
        codebook_size: The number of codes. If there are fewer distinct transforms, codes are repeated.

    Returns:
        `[codebook_size, 6]` transform vectors as float16, the dtype in which token files carry them.
    """
    samples = _collect_samples(backbones, _SAMPLES_PER_CODE * codebook_size)
    if not len(samples):
        raise InputError("no training chain has a peptide bond, so the geometry codes cannot be fitted")
    cluster_count = min(codebook_size, len(np.unique(samples, axis=0)))
    # k-means++ gives rare transforms, such as cis peptides, their own codes. One thread keeps the sums reproducible.
    with threadpool_limits(1):
        kmeans = KMeans(cluster_count, init="k-means++", max_iter=_MAX_ITERATION_COUNT, random_state=0).fit(samples)
    centers = np.resize(kmeans.cluster_centers_, (codebook_size, 3, 3))
    return convert_frames_to_vectors(compute_backbone_frames(centers)).astype(np.float16)


def _collect_samples(backbones: Iterable[Array], min_count: int) -> Array:
    """Return `[sample_count, 9]` coordinates of the next residue's N, CA and C in a residue's frame."""
    samples = [np.empty((0, 9))]
    sample_count = 0
    for backbone in backbones:
        frames = compute_backbone_frames(backbone)
        relative_frames = np.linalg.solve(frames[:-1], frames[1:])
        is_bonded = find_peptide_bonds(torch.tensor(backbone[:, :3])).numpy()[:-1]
        samples.append(compute_frame_atoms(relative_frames)[is_bonded].reshape(-1, 9))
        sample_count += len(samples[-1])
        if sample_count >= min_count:
            break
    return np.concatenate(samples)

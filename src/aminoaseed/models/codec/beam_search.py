"""The geometry codec's encoder: a beam search against the true coordinates, in threads."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch

from aminoaseed.models.codec.geometry_codec import (
    JUMP_UNITS,
    Array,
    Geometry,
    compute_backbone_frames,
    compute_frame_atoms,
)
from aminoaseed.structures.geometry import find_peptide_bonds
from aminoaseed.structures.superposition import superimpose_points

BEAM_WIDTH = 8
_MAX_ATOM_ERROR = 1.5
"""A residue that no code places within this RMS distance, in Å, takes a jump."""
_GROUP_RESIDUE_COUNT = 3072


def encode_backbones(
    backbones: Sequence[Array], code_frames: Array, thread_count: int | None = None, beam_width: int = BEAM_WIDTH
) -> list[tuple[Geometry, float]]:
    """Encode each backbone so that each code corrects the error of the codes before it.

    The search releases the interpreter lock, so it can run beside other work.

    Args:
        backbones: For each chain, `[residue_count, 3 or 4, 3]` coordinates that start with N, CA and C.
        code_frames: `[codebook_size, 4, 4]`, from `convert_vectors_to_frames`.
        thread_count: By default, that of torch.
        beam_width: The number of hypotheses.

    Returns:
        For each chain, its geometry and the RMSD in Å of the decoded N, CA and C after superposition.
    """
    code_atoms = compute_frame_atoms(code_frames).mT.reshape(len(code_frames), -1)
    code_table = np.vstack([-2 * code_atoms.T, np.square(code_atoms).sum(1)]).astype(np.float32, order="C")
    affine_code_frames = np.ascontiguousarray(code_frames[:, :3], np.float64)

    def encode_group(indices: list[int]) -> list[tuple[Geometry, float]]:
        return _encode_group([backbones[index] for index in indices], affine_code_frames, code_table, beam_width)

    groups = _group_by_length([len(backbone) for backbone in backbones])
    thread_count = min(thread_count or torch.get_num_threads(), len(groups))
    if thread_count > 1:
        with ThreadPoolExecutor(thread_count) as executor:
            group_results = list(executor.map(encode_group, groups))
    else:
        group_results = [encode_group(group) for group in groups]
    results: dict[int, tuple[Geometry, float]] = {}
    for indices, group_result in zip(groups, group_results, strict=True):
        results.update(zip(indices, group_result, strict=True))
    return [results[index] for index in range(len(backbones))]


def _group_by_length(lengths: list[int]) -> list[list[int]]:
    """Return groups of chain indices, longest first, that are small even when padded to one length."""
    groups: list[list[int]] = []
    for index in sorted(range(len(lengths)), key=lengths.__getitem__, reverse=True):
        if not groups or len(groups[-1]) * lengths[groups[-1][0]] >= _GROUP_RESIDUE_COUNT:
            groups.append([])
        groups[-1].append(index)
    return groups


def _encode_group(
    backbones: list[Array], code_frames: Array, code_table: Array, beam_width: int
) -> list[tuple[Geometry, float]]:
    # Importing Numba takes a third of a second, which decoding and encoding without geometry do not need.
    from aminoaseed.models.codec.beam_kernel import search_chains

    lengths = np.array([len(backbone) for backbone in backbones])
    offsets = np.concatenate([[0], lengths.cumsum()])
    coords = np.concatenate([backbone[:, :3] for backbone in backbones])
    follows_break = ~np.roll(find_peptide_bonds(torch.from_numpy(coords)).numpy(), 1)
    true_frames = np.ascontiguousarray(compute_backbone_frames(coords)[:, :3])
    coords = coords.astype(np.float64, order="C")

    codes = np.zeros(len(coords), np.int64)
    jump_steps = np.zeros((len(coords), len(JUMP_UNITS)), np.int64)
    is_jump = np.zeros(len(coords), bool)
    decoded_frames = np.empty_like(true_frames)
    settings = (code_frames, code_table, JUMP_UNITS, 3 * _MAX_ATOM_ERROR**2, beam_width)
    search_chains(coords, true_frames, follows_break, offsets, *settings, codes, jump_steps, is_jump, decoded_frames)

    rmsds = _compute_rmsds(compute_frame_atoms(decoded_frames), coords, lengths)
    results = []
    for start, end, rmsd in zip(offsets[:-1], offsets[1:], rmsds.tolist(), strict=True):
        positions = np.flatnonzero(is_jump[start:end])
        jumps = np.column_stack([positions, jump_steps[start + positions]])
        results.append((Geometry(codes[start:end], jumps), rmsd))
    return results


def _compute_rmsds(decoded: Array, true: Array, lengths: Array) -> Array:
    """Return the RMSD of each chain in the packed `[residue_count, 3, 3]` backbones, from one batched fit."""
    mask = np.arange(3 * lengths.max()) < 3 * lengths[:, None]
    padded_decoded = np.zeros((*mask.shape, 3))
    padded_true = np.zeros_like(padded_decoded)
    padded_decoded[mask] = decoded.reshape(-1, 3)
    padded_true[mask] = true.reshape(-1, 3)
    residuals = superimpose_points(padded_decoded, padded_true, mask.astype(float)) - padded_true
    return np.asarray(np.sqrt(np.einsum("bnx,bnx,bn->b", residuals, residuals, mask) / (3 * lengths)))

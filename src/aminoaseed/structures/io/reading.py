"""Reading of one structure file or trajectory."""

import os
import re
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from aminoaseed.structures.chain import Chain
from aminoaseed.structures.io.atoms import BLANK_IDS_REMARK, CA, Header, Model, ParsedFile
from aminoaseed.structures.io.building.chains import build_chains, describe_missing_protein
from aminoaseed.structures.io.compression import DECOMPRESSION_ERRORS, read_decompressed
from aminoaseed.structures.io.file_types import (
    SNIFF_BYTES,
    get_format_suffix,
    get_structure_name,
    has_archive_suffix,
    is_foldcomp_database,
)
from aminoaseed.structures.io.formats.atom_array import parse_gro
from aminoaseed.structures.io.formats.cif import is_binary_cif, is_text_cif, parse_cif
from aminoaseed.structures.io.formats.foldcomp import decompress_foldcomp, is_foldcomp
from aminoaseed.structures.io.formats.pdb import is_pdb, parse_pdb
from aminoaseed.structures.io.formats.trajectory import count_frames, is_trajectory, read_frames
from aminoaseed.structures.io.omissions import Omission, OmissionKind, OmissionSummary
from aminoaseed.structures.io.options import DEFAULT_READ_OPTIONS, ReadOptions
from aminoaseed.utils.errors import InputError, wrap_errors

_BLANK_IDS = re.compile(BLANK_IDS_REMARK.encode() + rb" (\w+)")
_MAX_REMARK_OFFSET = 4096


class NoProteinError(InputError):
    """Report a valid structure file that has no chain to tokenize."""


@dataclass(frozen=True)
class Structure:
    """Store the result of reading one file.

    Attributes:
        path: The file. For a member of an archive, the path of the archive joined with the name of the member.
        chains: The protein chains, in file order.
        header: The metadata of the entry.
        omissions: What was skipped or repaired.
        input_fraction: The fraction of a `StructureReader`'s input bytes that ends with this structure.
    """

    path: Path
    chains: list[Chain]
    header: Header
    omissions: tuple[Omission, ...] = ()
    input_fraction: float = 1.0


def read_chains(
    path: str | os.PathLike[str],
    chain_ids: str | Iterable[str] | None = None,
    models: str = "first",
    topology: str | os.PathLike[str] | None = None,
) -> list[Chain]:
    """Read the protein chains of a structure file or a trajectory.

    Each kind of skipped data, such as further models or CA-only chains, causes one warning.

    Args:
        path: A PDB, mmCIF, BinaryCIF, PQR, PDBQT, GRO or Foldcomp file, which may be compressed, or a trajectory.
        chain_ids: One author chain id or several. By default all chains are read.
        models: "first", or "all" for every model or frame. `Chain.model` then distinguishes them.
        topology: The structure file that names the atoms of an XTC, TRR or DCD trajectory.

    Returns:
        The chains in file order. The list is empty, with a warning, if the file has nothing to tokenize.

    Raises:
        InputError: If the file cannot be read, its geometry is impossible, or it has none of `chain_ids`.
    """
    if isinstance(chain_ids, str):
        chain_ids = [chain_ids]
    options = ReadOptions(
        chain_ids=None if chain_ids is None else tuple(chain_ids),
        models=models,
        topology=None if topology is None else Path(topology).expanduser(),
    )
    try:
        structure = read_structure(Path(path).expanduser(), options=options)
    except NoProteinError as error:
        warnings.warn(str(error), stacklevel=2)
        return []
    OmissionSummary(structure.omissions).warn()
    return structure.chains


def read_structure(path: Path, content: bytes | None = None, options: ReadOptions = DEFAULT_READ_OPTIONS) -> Structure:
    """Read the file at `path`, or `content` under that name, without issuing warnings.

    Raises:
        NoProteinError: If the file has no chain to tokenize.
        InputError: If the file cannot be read.
    """
    if content is None and is_trajectory(path):
        return build_structure(path, open_trajectory(path, options)[0], options)
    with wrap_errors(path):
        parsed_file = parse_content(path, load_content(path, content), options.models == "all")
    return build_structure(path, parsed_file, options)


def load_content(path: Path, content: bytes | None = None) -> bytes:
    """Return the decompressed content of `path`, or of `content` if given: BinaryCIF, or text with LF line endings."""
    if content is None and not get_format_suffix(path.name):
        if has_archive_suffix(path.name) or is_foldcomp_database(path):
            raise InputError("it is an archive or a database, not a single structure file")
        if path.name.lower().endswith((".psf", ".prmtop", ".parm7", ".top", ".tpr")):
            raise InputError("force-field topologies are not supported; use a PDB, mmCIF or GRO file")
    with wrap_errors(path, "the file is corrupt", *DECOMPRESSION_ERRORS):
        content = read_decompressed(path if content is None else content)
    if is_foldcomp(content):
        return decompress_foldcomp(content)
    if is_binary_cif(content):
        return content
    if b"\0" in content[:SNIFF_BYTES]:
        raise InputError("it is not a PDB, mmCIF or BinaryCIF file (it is binary, an archive or UTF-16 text)")
    if b"\r" in content:
        content = content.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return content


def is_cif(content: bytes) -> bool:
    """Return whether `content` is mmCIF or BinaryCIF."""
    return is_binary_cif(content) or is_text_cif(content[:SNIFF_BYTES])


def parse_content(path: Path, content: bytes, all_models: bool, all_atoms: bool = False) -> ParsedFile:
    """Parse the result of `load_content`. Only GRO and PQR are recognized by the suffix of `path`."""
    suffix = get_format_suffix(path.name)
    if is_cif(content):
        parsed_file = parse_cif(content, all_models, all_atoms)
    elif is_pdb(content):
        parsed_file = parse_pdb(content, all_models, all_atoms)
    elif not content.strip():
        raise InputError("the file is empty")
    elif suffix == "gro":
        parsed_file = parse_gro(content, all_models)
    else:
        raise InputError("it is not a PDB, mmCIF or BinaryCIF file")
    models = parsed_file.models
    if suffix == "pqr":
        models = map(_clear_b_factors, models)
    if substitute_ids := _BLANK_IDS.findall(content, 0, _MAX_REMARK_OFFSET):
        models = map(partial(_restore_blank_ids, [chain_id.decode() for chain_id in substitute_ids]), models)
    return replace(parsed_file, models=models)


def open_trajectory(path: Path, options: ReadOptions) -> tuple[ParsedFile, int]:
    """Return an iterator over the frames that `options` selects from the trajectory at `path`, and their number."""
    if options.topology is None:
        raise InputError(
            f"{path}: a trajectory needs a topology: pass a PDB, mmCIF or GRO file with the same atoms as --topology "
            "or topology="
        )
    with wrap_errors(options.topology):
        parsed_topology = parse_content(options.topology, load_content(options.topology), all_models=False)
        topology = next(iter(parsed_topology.models), None)
        if topology is None:
            raise InputError("the topology has no atoms")
    total_count = count_frames(path)
    frame_count = total_count if options.models == "all" else min(total_count, 1)
    frames = read_frames(path, topology, frame_count)
    return ParsedFile(frames, skipped_model_count=total_count - frame_count), frame_count


def build_structure(path: Path, parsed_file: ParsedFile, options: ReadOptions) -> Structure:
    """Build the chains that `options` selects from `parsed_file`, which was read from `path`."""
    name = get_structure_name(path)
    chains, omissions = [], []
    available_ids: dict[str, None] = {}
    with wrap_errors(path):
        for model in _select_chain_ids(parsed_file.models, options.chain_ids, available_ids):
            model_chains, model_omissions = build_chains(model, name, path, parsed_file.header.b_factor_type)
            chains += model_chains
            omissions += model_omissions

    if options.chain_ids is not None:
        present_ids = {chain.chain_id for chain in chains}
        absent_ids = [repr(chain_id) for chain_id in options.chain_ids if chain_id not in present_ids]
        if not chains and not omissions:
            raise InputError(
                f"{path}: it has no protein chain with the id {' or '.join(absent_ids)}; "
                f"its chain ids are {', '.join(map(repr, available_ids)) or 'absent'}"
            )
        if absent_ids:
            omissions.append(Omission(OmissionKind.ABSENT_CHAIN_IDS, str(path), len(absent_ids), ", ".join(absent_ids)))
    if not chains:
        raise NoProteinError(f"{path}: it {describe_missing_protein(OmissionSummary(omissions))}")
    if parsed_file.skipped_model_count:
        omissions.append(Omission(OmissionKind.EXTRA_MODELS, str(path), parsed_file.skipped_model_count))
    return Structure(path, chains, parsed_file.header, tuple(omissions))


def _select_chain_ids(
    models: Iterable[Model], chain_ids: tuple[str, ...] | None, available_ids: dict[str, None]
) -> Iterator[Model]:
    """Yield `models` with only the atoms of `chain_ids`, and add each chain id with a CA atom to `available_ids`."""
    for model in models:
        if chain_ids is None:
            yield model
            continue
        atoms = model.atoms
        available_ids |= dict.fromkeys(atoms.chain_id[atoms.slot == CA].tolist())
        yield replace(model, atoms=atoms[np.isin(atoms.chain_id, chain_ids)])


def _restore_blank_ids(substitute_ids: list[str], model: Model) -> Model:
    chain_ids = np.where(np.isin(model.atoms.chain_id, substitute_ids), "", model.atoms.chain_id)
    return replace(model, atoms=replace(model.atoms, chain_id=chain_ids))


def _clear_b_factors(model: Model) -> Model:
    """Discard the values in the B-factor columns, where a PQR file stores atomic radii."""
    return replace(model, atoms=replace(model.atoms, b_factor=np.full_like(model.atoms.b_factor, np.nan)))

"""biotite's `AtomArray` and `AtomArrayStack`, and the GRO files that biotite reads."""

import io
from dataclasses import replace
from typing import Any

import numpy as np

from aminoaseed.structures.amino_acids import SOLVENT_NAMES
from aminoaseed.structures.io.atoms import ATOM_SLOTS, OTHER, Atoms, Model, ParsedFile
from aminoaseed.utils.errors import wrap_errors


def parse_atom_array(array: Any) -> list[Model]:
    """Convert an `AtomArray` to one model, or an `AtomArrayStack` to models that are numbered from 1."""
    atom_count = array.array_length()
    if atom_count == 0:
        return []
    frames = array.coord.reshape(-1, atom_count, 3)
    boxes = [None] * len(frames) if array.box is None else array.box.reshape(-1, 3, 3)
    altlocs = getattr(array, "altloc_id", np.full(atom_count, ""))
    atoms = Atoms(
        residue_name=array.res_name,
        residue_number=array.res_id.astype(np.int64),
        insertion_code=array.ins_code,
        chain_id=np.strings.strip(array.chain_id),
        is_hetero=array.hetero,
        ter_count=np.zeros(atom_count, dtype=np.int64),
        # biotite distinguishes the copies of a chain in an assembly by `sym_id`.
        segment=getattr(array, "sym_id", np.zeros(atom_count)),
        slot=np.array([ATOM_SLOTS.get(name, OTHER) for name in array.atom_name.tolist()]),
        coords=frames[0],
        b_factor=getattr(array, "b_factor", np.zeros(atom_count)).astype(np.float32),
        altloc=np.strings.strip(altlocs, " .?"),
        record_index=np.arange(atom_count),
    )
    atoms = atoms[~np.isin(atoms.residue_name, SOLVENT_NAMES)]
    return [
        Model(number, replace(atoms, coords=coords[atoms.record_index]), atom_count, box)
        for number, (coords, box) in enumerate(zip(frames, boxes, strict=True), start=1)
    ]


def parse_gro(content: bytes, all_models: bool) -> ParsedFile:
    """Parse the first frame of a GROMACS GRO file, or all frames if `all_models` is set."""
    from biotite import InvalidFileError
    from biotite.structure import BadStructureError
    from biotite.structure.io.gro import GROFile

    with wrap_errors("GRO", "the file is corrupt", InvalidFileError, BadStructureError, ValueError, IndexError):
        stack = GROFile.read(io.StringIO(content.decode(errors="replace"))).get_structure()
    models = parse_atom_array(stack)
    requested_models = models if all_models else models[:1]
    return ParsedFile(requested_models, skipped_model_count=len(models) - len(requested_models))

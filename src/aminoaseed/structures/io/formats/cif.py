"""The `atom_site` table and the header of mmCIF and BinaryCIF files."""

import re
from collections.abc import Iterator
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aminoaseed.structures.amino_acids import SOLVENT_NAMES
from aminoaseed.structures.io.atoms import (
    NOT_PLDDT_REMARK,
    OTHER,
    Atoms,
    Header,
    Model,
    ParsedFile,
    classify_b_factors,
    find_boundaries,
)
from aminoaseed.structures.io.formats.cif_blocks import CifBlock, Rows, read_binary_blocks, read_text_blocks
from aminoaseed.structures.io.formats.fields import (
    SPACE,
    Fields,
    decode_fields,
    decode_runs,
    parse_cell,
    parse_numbers,
    parse_optional_float,
    parse_slots,
    view_as_keys,
)
from aminoaseed.utils.errors import InputError

_TEXT_SIGNATURE = re.compile(rb"(?:^|[\r\n])[ \t]*(?:data_\S*\s+(?:#|_|loop_)|_atom_site\.)")
_PDB_RECORD_NAMES = (b"HEADER", b"TITLE ", b"REMARK", b"CRYST1", b"MODEL ", b"ATOM  ")
_CELL_ITEMS = ("length_a", "length_b", "length_c", "angle_alpha", "angle_beta", "angle_gamma")
_NAME_ITEMS, _NUMBER_ITEMS = ("auth_comp_id", "label_comp_id"), ("auth_seq_id", "label_seq_id")
_MAX_INTEGER = 2**31
_ALL_ROWS = slice(None)


def is_text_cif(prefix: bytes) -> bool:
    """Return whether `prefix`, the start of a file, has a CIF data block or an `atom_site` tag."""
    if prefix.startswith(_PDB_RECORD_NAMES) or b"_" not in prefix:
        return False
    prefix = prefix.lower()
    # The substring tests are much faster than the search.
    return (b"data_" in prefix or b"_atom_site." in prefix) and _TEXT_SIGNATURE.search(prefix) is not None


def is_binary_cif(prefix: bytes) -> bool:
    """Return whether `prefix`, the start of a file, is a MessagePack map with the key `dataBlocks`."""
    return b"\x81" <= prefix[:1] <= b"\x8f" and b"dataBlocks" in prefix[:512]


def parse_cif(content: bytes, all_models: bool = False, all_atoms: bool = False) -> ParsedFile:
    """Parse each data block that has atoms.

    Args:
        content: BinaryCIF, or mmCIF text with LF line endings.
        all_models: Whether to parse the models after the first of each block.
        all_atoms: Whether to keep the side-chain atoms that a chain does not need.
    """
    blocks = read_binary_blocks(content) if is_binary_cif(content) else read_text_blocks(content)
    is_marked = NOT_PLDDT_REMARK.encode() in content[:4096]
    block_models, headers, skipped_model_count = [], [], 0
    for block in blocks:
        atom_names = _get_fields(block, _ALL_ROWS, "label_atom_id", "auth_atom_id")
        if atom_names is None:
            continue
        model_rows = _split_models(block, len(atom_names))
        requested_rows = model_rows if all_models else model_rows[:1]
        skipped_model_count += len(model_rows) - len(requested_rows)
        block_models.append(_parse_models(block, atom_names, requested_rows, all_atoms))
        headers.append(_parse_header(block, is_marked))
    if not headers:
        raise InputError("the CIF file has no atom_site table with atom names")
    return ParsedFile(chain.from_iterable(block_models), headers[0], skipped_model_count)


def _split_models(block: CifBlock, row_count: int) -> list[tuple[int, NDArray[np.int64]]]:
    """Return the number and the rows of each model, in file order."""
    fields = block.get_atom_fields("pdbx_PDB_model_num", _ALL_ROWS)
    rows = np.arange(row_count)
    if fields is None:
        return [(1, rows)]
    starts = np.flatnonzero(find_boundaries(view_as_keys(fields)))
    runs: dict[str, list[NDArray[np.int64]]] = {}
    for label, run in zip(decode_fields(fields[starts]).tolist(), np.split(rows, starts[1:]), strict=True):
        runs.setdefault(label, []).append(run)
    has_numbers = all(re.fullmatch(r"[0-9]{1,9}", label) for label in runs)
    numbers = map(int, runs) if has_numbers else range(1, len(runs) + 1)
    return list(zip(numbers, map(np.concatenate, runs.values()), strict=True))


def _parse_models(
    block: CifBlock, atom_names: Fields, model_rows: list[tuple[int, NDArray[np.int64]]], all_atoms: bool
) -> Iterator[Model]:
    box = parse_cell([block.get_first_value("cell", item) for item in _CELL_ITEMS])
    for number, rows in model_rows:
        yield Model(
            number, _parse_atoms(block, rows, parse_slots(atom_names.take(rows, axis=0)), all_atoms), len(rows), box
        )


def _parse_atoms(block: CifBlock, model_rows: NDArray[np.int64], slots: NDArray[np.int64], all_atoms: bool) -> Atoms:
    name_fields = _require_fields(block, model_rows, *_NAME_ITEMS)
    number_fields = _require_fields(block, model_rows, *_NUMBER_ITEMS)
    starts_residue = find_boundaries(view_as_keys(name_fields), view_as_keys(number_fields))
    residue_indices = np.cumsum(starts_residue) - 1
    names = np.array(decode_fields(name_fields[starts_residue]).tolist(), dtype=np.str_)
    is_solvent = np.array([name in SOLVENT_NAMES for name in names.tolist()], dtype=bool)
    indices = np.flatnonzero(((slots != OTHER) | starts_residue | np.bool_(all_atoms)) & ~is_solvent[residue_indices])
    rows, residue_indices = model_rows[indices], residue_indices[indices]

    number_fields = number_fields[starts_residue]
    number_fields[is_solvent] = SPACE
    numbers = _parse_numbers(block, model_rows[starts_residue], number_fields, "the residue number")
    numbers[np.isnan(numbers)] = 0
    coords = np.empty((len(rows), 3), dtype=np.float32)
    for axis, item in enumerate(("Cartn_x", "Cartn_y", "Cartn_z")):
        coords[:, axis] = _parse_numbers(block, rows, _require_fields(block, rows, item), item)
    return Atoms(
        residue_name=names.take(residue_indices),
        residue_number=numbers.astype(np.int64)[residue_indices],
        insertion_code=decode_runs(_get_optional_fields(block, rows, "pdbx_PDB_ins_code")),
        chain_id=decode_runs(_get_chain_id_fields(block, rows)),
        is_hetero=_find_hetero_atoms(block, rows),
        ter_count=np.zeros(len(rows), dtype=np.int64),
        segment=view_as_keys(_get_optional_fields(block, rows, "label_asym_id")),
        slot=slots[indices],
        coords=coords,
        b_factor=parse_numbers(_get_optional_fields(block, rows, "B_iso_or_equiv"))[0].astype(np.float32),
        altloc=decode_runs(_get_optional_fields(block, rows, "label_alt_id")),
        record_index=indices,
    )


def _get_fields(block: CifBlock, rows: Rows, *items: str) -> Fields | None:
    """Return, for each row, the first of `items` that is not null. Return None if the block has none of them."""
    merged = None
    for item in items:
        fields = block.get_atom_fields(item, rows)
        if fields is None:
            continue
        if merged is not None:
            width = max(merged.shape[1], fields.shape[1])
            merged, fields = (
                np.pad(array, ((0, 0), (0, width - array.shape[1])), constant_values=SPACE)
                for array in (merged, fields)
            )
            fields = np.where(_is_null(merged)[:, None], fields, merged)
        merged = fields
        if not _is_null(merged).any():
            break
    return merged


def _is_null(fields: Fields) -> NDArray[np.bool_]:
    return np.asarray(fields[:, 0] == SPACE)


def _require_fields(block: CifBlock, rows: Rows, *items: str) -> Fields:
    fields = _get_fields(block, rows, *items)
    if fields is None:
        raise InputError(f"the atom_site table has no {' or '.join(items)} column")
    return fields


def _get_optional_fields(block: CifBlock, rows: NDArray[np.int64], item: str) -> Fields:
    fields = block.get_atom_fields(item, rows)
    return np.full((len(rows), 1), SPACE, dtype=np.uint8) if fields is None else fields


def _get_chain_id_fields(block: CifBlock, rows: NDArray[np.int64]) -> Fields:
    fields = _get_fields(block, rows, "auth_asym_id", "label_asym_id")
    return np.full((len(rows), 1), SPACE, dtype=np.uint8) if fields is None else fields


def _parse_numbers(block: CifBlock, rows: NDArray[np.int64], fields: Fields, description: str) -> NDArray[Any]:
    """Parse `fields`, with NaN for null."""
    values, is_valid = parse_numbers(fields)
    is_invalid = ~(is_valid | _is_null(fields)) | (np.abs(values) > _MAX_INTEGER)
    if is_invalid.any():
        index = is_invalid.argmax()
        text = fields[index].tobytes().decode(errors="replace").strip()
        raise InputError(f"{block.describe_atom_row(rows[index])}: {description} is not a valid number: {text!r}")
    return values


def _find_hetero_atoms(block: CifBlock, rows: NDArray[np.int64]) -> NDArray[np.bool_]:
    record_names = _get_optional_fields(block, rows, "group_PDB")
    if not _is_null(record_names).all():
        return np.asarray(record_names[:, 0] == ord("H"))
    is_non_polymer = _is_null(_get_optional_fields(block, rows, "label_seq_id"))
    return is_non_polymer & ~is_non_polymer.all()


def _parse_header(block: CifBlock, is_marked_not_plddt: bool) -> Header:
    resolution_text = block.get_first_value("refine", "ls_d_res_high")
    resolution = parse_optional_float(resolution_text or block.get_first_value("em_3d_reconstruction", "resolution"))
    deposited = block.get_first_value("pdbx_database_status", "recvd_initial_deposition_date") or None
    is_prediction = any("plddt" in metric.lower() for metric in block.get_values("ma_qa_metric", "type"))
    method = block.get_first_value("exptl", "method")
    b_factor_type = classify_b_factors(method, bool(resolution) or is_marked_not_plddt, is_prediction)
    return Header(deposited, resolution, b_factor_type)

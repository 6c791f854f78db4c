"""Copies of a structure file with a score for each residue in the B-factor column, for coloring in a viewer."""

import io
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from aminoaseed.structures.chain import Chain
from aminoaseed.structures.io.atoms import CA, NOT_PLDDT_REMARK, Atoms, Model
from aminoaseed.structures.io.formats.cif import is_binary_cif
from aminoaseed.structures.io.formats.cif_blocks import parse_cif_document
from aminoaseed.structures.io.formats.pdb import index_lines, is_pdb
from aminoaseed.structures.io.formats.pdb_atoms import COORDS_END, FREE_FORMAT_COORDS
from aminoaseed.structures.io.formats.pdb_writer import PDB_HEADER
from aminoaseed.structures.io.formats.remarks import CIF_PREFIX, PDB_PREFIX, format_remarks
from aminoaseed.structures.io.reading import is_cif, load_content, parse_content
from aminoaseed.structures.io.writing import get_output_format, read_remarks, write_structure_bytes
from aminoaseed.structures.validation import compute_lengths
from aminoaseed.utils.errors import InputError, wrap_errors
from aminoaseed.utils.files import check_output_is_not_input, check_overwrite

_SCORES_REMARK = "B-factors replaced with residue scores by aminoaseed"
_PDB_SCORE_RANGE = (-99.99, 999.99)
_CONVERSION_ERRORS = (ValueError, RuntimeError)


def check_score_output(output_path: Path) -> None:
    """Raise `InputError` unless `output_path` has a valid suffix and is new or a previous file of scores."""
    get_output_format(output_path)
    check_overwrite(output_path, lambda path: _SCORES_REMARK in read_remarks(path), "a structure file of scores")


def write_residue_scores(source_path: Path, scores: Iterable[tuple[Chain, ArrayLike]], output_path: Path) -> None:
    """Copy a structure file with all its atoms, and give each atom the score of its residue as its B-factor.

    Atoms without a finite score get 0. Anisotropic B-factors are removed.

    Args:
        source_path: A PDB, mmCIF, BinaryCIF or Foldcomp file.
        scores: Chains that were read from `source_path`, each with `[len(chain)]` values.
        output_path: A `.pdb` or `.cif` file. It may replace only a previous output of this function.
    """
    check_output_is_not_input(output_path, [source_path])
    check_score_output(output_path)
    with wrap_errors(source_path):
        content = load_content(source_path)
        if is_binary_cif(content):
            content = _convert_binary_cif(content)
        source_format = "cif" if is_cif(content) else "pdb"
        if source_format == "pdb" and not is_pdb(content):
            raise InputError("scores can be written only to a copy of a PDB, mmCIF, BinaryCIF or Foldcomp file")
        models = list(parse_content(source_path, content, all_models=True, all_atoms=True).models)
        values = _compute_record_scores(models, list(scores))
    output_format = get_output_format(output_path)
    with wrap_errors(output_path):
        if "pdb" in (source_format, output_format):
            _check_pdb_range(values)
        content = _edit_cif(content, values) if source_format == "cif" else _edit_pdb(content, values)
        if output_format != source_format:
            content = _convert_to_pdb(content) if output_format == "pdb" else _convert_to_cif(content)
            if _count_residues(parse_content(output_path, content, all_models=True).models) != _count_residues(models):
                raise InputError(f"converting the format would change residues; write .{source_format} instead")
    write_structure_bytes(_add_remarks(content, output_format), output_path)


def _compute_record_scores(models: list[Model], scores: list[tuple[Chain, ArrayLike]]) -> NDArray[np.float64]:
    """Return one value for each atom record of the file."""
    model_values = [np.zeros(model.record_count) for model in models]
    for chain, residue_scores in scores:
        residue_scores = np.nan_to_num(np.asarray(residue_scores, dtype=float), posinf=0, neginf=0)
        if residue_scores.shape != (len(chain),):
            raise InputError(
                f"{chain.label} has {len(chain)} residues, but its scores have shape {residue_scores.shape}"
            )
        matches = []
        for model, values in zip(models, model_values, strict=True):
            if model.number == chain.model and (match := _match_atoms(model.atoms, chain)):
                matches.append((match, values))
        if not matches:
            raise InputError(f"it does not have the residues of {chain.label} in model {chain.model}")
        # Several data blocks can have a model of that number. The chain is in the nearest.
        (_, record_indices, residue_indices), values = min(matches, key=lambda item: item[0][0])
        values[record_indices] = residue_scores[residue_indices]
    return np.concatenate(model_values)


def _match_atoms(atoms: Atoms, chain: Chain) -> tuple[float, list[int], list[int]] | None:
    """Find the atoms of each residue of `chain`, or return None if a residue has none.

    Returns:
        The total distance between the CA atoms of both, the record index of each atom, and its residue index.
    """
    atoms = atoms[atoms.chain_id == chain.chain_id]
    rows_by_id: dict[tuple[str, int, str], list[int]] = {}
    for row, residue_id in enumerate(atoms.list_residue_ids()):
        rows_by_id.setdefault(residue_id, []).append(row)
    total_distance, record_indices, residue_indices = 0.0, [], []
    for index, (number, code) in enumerate(chain.residue_ids()):
        rows = np.array(rows_by_id.get((chain.chain_id, number, code), []), dtype=int)
        ca_coords = atoms.coords[rows[atoms.slot[rows] == CA]]
        if not len(ca_coords):
            return None
        ca_distances = compute_lengths(ca_coords - chain.coords[index, CA])
        total_distance += float(ca_distances.min())
        if len(ca_coords) > 1:
            # Molecules can share residue ids. An atom belongs to the nearest CA, or to a conformer of it.
            is_conformer = compute_lengths(ca_coords - ca_coords[ca_distances.argmin()]) < 3
            rows = rows[is_conformer[compute_lengths(atoms.coords[rows, None] - ca_coords).argmin(axis=1)]]
        record_indices += atoms.record_index[rows].tolist()
        residue_indices += [index] * len(rows)
    return total_distance, record_indices, residue_indices


def _count_residues(models: Iterable[Model]) -> Counter[tuple[str, int]]:
    counts: Counter[tuple[str, int]] = Counter()
    for model in models:
        ca_atoms = model.atoms[model.atoms.slot == CA]
        counts.update(zip(ca_atoms.residue_name.tolist(), ca_atoms.residue_number.tolist(), strict=True))
    return counts


def _check_pdb_range(values: NDArray[np.float64]) -> None:
    if values.min() < _PDB_SCORE_RANGE[0] or values.max() > _PDB_SCORE_RANGE[1]:
        raise InputError(
            f"the scores range from {values.min():g} to {values.max():g}, but the B-factor column of the PDB format "
            f"holds {_PDB_SCORE_RANGE[0]} to {_PDB_SCORE_RANGE[1]}; rescale them, or use mmCIF input and output"
        )


def _edit_pdb(content: bytes, values: NDArray[np.float64]) -> bytes:
    line_index = index_lines(content)
    lines = line_index.content.decode("latin-1").split("\n")
    precision = 3 if values.min() > -9.999 and values.max() < 9.999 else 2
    for index, value in zip(line_index.atom_lines.tolist(), values.tolist(), strict=True):
        line = lines[index]
        coords = FREE_FORMAT_COORDS.search(line) if line[34:COORDS_END:8] != "..." else None
        start = coords.end() if coords else COORDS_END
        occupancy, remainder = line[start : start + 6], line[start + 12 :]
        if occupancy[3:4] != ".":
            # The record ends after the coordinates, or has the charge and radius of a PQR file there.
            occupancy, remainder = "  1.00", ""
        lines[index] = f"{line[:start]}{occupancy}{value:6.{precision}f}{remainder}"
    return "\n".join(line for line in lines if not line.startswith(("ANISOU", "SIGUIJ"))).encode("latin-1")


def _edit_cif(content: bytes, values: NDArray[np.float64]) -> bytes:
    document = parse_cif_document(content)
    offset = 0
    for block in document:
        table = block.get_mmcif_category("_atom_site.", raw=True)
        if not table:
            continue
        row_count = len(next(iter(table.values())))
        items = {item.lower(): item for item in table}
        rows = _order_rows_by_model(table.get(items.get("pdbx_pdb_model_num"), ["1"] * row_count))
        block_values = np.empty(row_count)
        block_values[rows] = values[offset : offset + row_count]
        offset += row_count
        table[items.get("b_iso_or_equiv", "B_iso_or_equiv")] = [f"{value:.6g}" for value in block_values.tolist()]
        block.set_mmcif_category("_atom_site.", table, raw=True)
        # Viewers prefer these tables to the B-factor column.
        for category in ("_atom_site_anisotrop.", "_ma_qa_metric_local."):
            block.find_mmcif_category(category).erase()
    return str(document.as_string()).encode()


def _order_rows_by_model(model_labels: list[str]) -> NDArray[np.intp]:
    """Return the rows of each model in turn, which is the order in which they are parsed."""
    ranks: dict[str, int] = {}
    return np.argsort([ranks.setdefault(label, len(ranks)) for label in model_labels], kind="stable")


def _convert_binary_cif(content: bytes) -> bytes:
    from biotite.structure.io import pdbx

    text_file = pdbx.CIFFile()
    for block_name, block in pdbx.BinaryCIFFile.read(io.BytesIO(content)).items():
        text_file[block_name] = pdbx.CIFBlock()
        for name, category in block.items():
            columns = {item: column.as_array(str) for item, column in category.items()}
            text_file[block_name][name] = pdbx.CIFCategory(columns)
    return str(text_file.serialize()).encode()


def _convert_to_pdb(content: bytes) -> bytes:
    import gemmi

    blocks = [block for block in parse_cif_document(content) if block.find_mmcif_category("_atom_site.")]
    with wrap_errors("PDB format", "the structure does not fit; write mmCIF (.cif) instead", *_CONVERSION_ERRORS):
        structure = gemmi.make_structure_from_block(blocks[0])
        has_long_name = any(len(name) > 3 for model in structure for name in model.get_all_residue_names())
        if len(blocks) > 1 or has_long_name:
            raise ValueError("it has several data blocks or a residue name of over 3 characters")
        return _serialize(structure, "pdb")


def _convert_to_cif(content: bytes) -> bytes:
    import gemmi

    with wrap_errors("mmCIF format", "the columns cannot be converted; write .pdb instead", *_CONVERSION_ERRORS):
        return _serialize(gemmi.read_pdb_string(content, max_line_length=78), "cif")


def _serialize(structure: Any, output_format: str) -> bytes:
    if not any(model.count_atom_sites() for model in structure):
        raise ValueError("a required column is missing")
    structure.setup_entities()
    text = structure.make_pdb_string() if output_format == "pdb" else structure.make_mmcif_document().as_string()
    return str(text).encode()


def _add_remarks(content: bytes, output_format: str) -> bytes:
    """Insert the remarks after the first line, which identifies the format."""
    prefix = PDB_PREFIX if output_format == "pdb" else CIF_PREFIX
    remarks = "\n".join(format_remarks([NOT_PLDDT_REMARK, _SCORES_REMARK], prefix)).encode()
    if output_format == "pdb" and not content.startswith(b"HEADER"):
        content = PDB_HEADER.encode() + b"\n" + content
    first_line, _, remainder = content.partition(b"\n")
    return b"\n".join([first_line, remarks, remainder])

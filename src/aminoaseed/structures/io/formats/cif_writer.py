"""mmCIF text for chains, with the entity and sequence tables that DSSP requires."""

from collections.abc import Iterator, Sequence
from itertools import count, product
from string import ascii_uppercase

from aminoaseed.structures.chain import Chain
from aminoaseed.structures.io.formats.pdb_writer import list_atoms
from aminoaseed.structures.io.formats.remarks import CIF_PREFIX, format_remarks

_ITEMS = {
    "entity": "id type",
    "entity_poly": "entity_id type pdbx_strand_id",
    "entity_poly_seq": "entity_id num mon_id hetero",
    "struct_asym": "id entity_id",
    "pdbx_poly_seq_scheme": "asym_id entity_id seq_id mon_id ndb_seq_num pdb_seq_num auth_seq_num pdb_mon_id "
    "auth_mon_id pdb_strand_id pdb_ins_code hetero",
    # TM-align and other simple parsers rely on the wwPDB's order of these columns.
    "atom_site": "group_PDB id type_symbol label_atom_id label_alt_id label_comp_id label_asym_id label_entity_id "
    "label_seq_id pdbx_PDB_ins_code Cartn_x Cartn_y Cartn_z occupancy B_iso_or_equiv pdbx_formal_charge auth_seq_id "
    "auth_comp_id auth_asym_id auth_atom_id pdbx_PDB_model_num",
}


def generate_chain_ids() -> Iterator[str]:
    """Yield A to Z, then AA, AB and so on."""
    for length in count(1):
        yield from map("".join, product(ascii_uppercase, repeat=length))


def format_cif_models(models: dict[int, list[Chain]], remarks: Sequence[str]) -> str:
    """Format the chains of each model number in `models` as one data block."""
    rows: dict[str, list[str]] = {category: [] for category in _ITEMS}
    label_ids = generate_chain_ids()
    entities: dict[tuple[object, ...], tuple[str, int]] = {}
    for model_number, chains in models.items():
        for index, chain in enumerate(chains):
            # The corresponding chains of all models share an entity.
            key = index, chain.chain_id, *chain.residue_names.tolist(), *chain.residue_ids()
            if key not in entities:
                entities[key] = next(label_ids), len(entities) + 1
                _add_entity_rows(rows, chain, *entities[key])
            _add_atom_rows(rows["atom_site"], chain, *entities[key], model_number)

    lines = ["data_structure", *format_remarks(remarks, CIF_PREFIX), "_entry.id structure", "#"]
    for category, items in _ITEMS.items():
        lines += ["loop_", *(f"_{category}.{item}" for item in items.split()), *rows[category], "#"]
    return "\n".join([*lines, ""])


def _quote_residues(chain: Chain) -> list[tuple[str, int, str]]:
    """Return the name, number and insertion code of each residue as CIF values."""
    residues = zip(chain.residue_names.tolist(), chain.residue_ids(), strict=True)
    return [(_quote(name), number, _quote(code)) for name, (number, code) in residues]


def _quote(value: str) -> str:
    from gemmi import cif

    return cif.quote(value) if value else "?"


def _add_entity_rows(rows: dict[str, list[str]], chain: Chain, label_id: str, entity_id: int) -> None:
    chain_id = _quote(chain.chain_id)
    rows["entity"].append(f"{entity_id} polymer")
    rows["entity_poly"].append(f"{entity_id} 'polypeptide(L)' {chain_id}")
    rows["struct_asym"].append(f"{label_id} {entity_id}")
    for position, (name, number, code) in enumerate(_quote_residues(chain), start=1):
        rows["entity_poly_seq"].append(f"{entity_id} {position} {name} n")
        rows["pdbx_poly_seq_scheme"].append(
            f"{label_id} {entity_id} {position} {name} {position} {number} {number} {name} {name} {chain_id} "
            f"{'.' if code == '?' else code} n"
        )


def _add_atom_rows(rows: list[str], chain: Chain, label_id: str, entity_id: int, model_number: int) -> None:
    chain_id, residues = _quote(chain.chain_id), _quote_residues(chain)
    for index, atom_name, (x, y, z), b_factor in list_atoms(chain):
        name, number, code = residues[index]
        rows.append(
            f"ATOM {len(rows) + 1} {atom_name[0]} {atom_name} . {name} {label_id} {entity_id} {index + 1} {code} "
            f"{x:.3f} {y:.3f} {z:.3f} 1.00 {b_factor:.2f} ? {number} {name} {chain_id} {atom_name} {model_number}"
        )

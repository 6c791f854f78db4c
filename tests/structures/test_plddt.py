import numpy as np
import pytest
from structure_support import format_records, load_sample_chain

from aminoaseed import InputError, write_chains
from aminoaseed.structures.examples import example_chains
from aminoaseed.structures.io.reading import read_structure
from aminoaseed.structures.plddt import compute_plddt_columns, convert_to_percent

CA = load_sample_chain().coords[:, 1]
PLDDT = (98 - 2 * np.linalg.norm(CA - CA.mean(axis=0), axis=1)).round()


@pytest.mark.parametrize("scale", [1, 0.01])
@pytest.mark.parametrize("threshold", [70, 0.7])
@pytest.mark.parametrize("atom_offsets", [0, [-1, 0, -1, -3]], ids=["per residue", "per atom"])
def test_predictions_have_plddt_on_either_scale(read_records, chain, scale, threshold, atom_offsets):
    (result,) = read_records(format_records(chain, b_factors=(PLDDT[:, None] + atom_offsets) * scale)).chains
    columns = compute_plddt_columns(result, threshold)
    assert columns["plddt"].tolist() == PLDDT.tolist()
    assert columns["low_confidence"].tolist() == (PLDDT < 70).tolist()


@pytest.mark.parametrize(
    "header",
    [
        ["TITLE     PHASED WITH AN ALPHAFOLD MODEL", "EXPDTA    X-RAY DIFFRACTION"],
        ["REMARK   2 RESOLUTION.    2.10 ANGSTROMS."],
        ["CRYST1   50.000   60.000   70.000  90.00  90.00  90.00 P 21 21 21    4"],
    ],
)
@pytest.mark.parametrize("copy_name", ["copy.pdb", "copy.cif"])
def test_experimental_header_excludes_plddt_also_in_a_written_copy(read_records, chain, tmp_path, header, copy_name):
    chains = read_records(header, format_records(chain, b_factors=PLDDT[:, None])).chains
    write_chains(chains, tmp_path / copy_name)
    for result in chains + read_structure(tmp_path / copy_name).chains:
        assert compute_plddt_columns(result, 70) == {"plddt": None, "low_confidence": None}


def test_crystal_structures_without_headers_have_no_plddt():
    assert [compute_plddt_columns(chain, None) for chain in example_chains(20)] == [{"plddt": None}] * 20


@pytest.mark.parametrize("value", [0, 20, 150])
def test_placeholders_and_values_out_of_range_are_not_plddt(chain, value):
    assert compute_plddt_columns(chain.replace(b_factors=[value] * len(chain)), None) == {"plddt": None}


def test_threshold_out_of_range_is_rejected():
    with pytest.raises(InputError, match="not 101"):
        convert_to_percent(101)

"""Chain boundaries, modified residues and ligands."""

import pytest
from structure_support import assert_chains_match, format_records, load_sample_chain, translate


def add_oxt(lines):
    return [*lines, lines[-1].replace(" O  ", " OXT")]


def format_free_amino_acid(record, name="GLU", number=301, chain_id="A"):
    residue = translate(load_sample_chain()[:1], number / 10)
    return add_oxt(format_records(residue, record, residue_names=[name], residue_numbers=[number], chain_id=chain_id))


@pytest.mark.parametrize(
    ("name", "code"),
    [("MSE", "M"), ("HIE", "H"), ("CYX", "C"), ("HISA", "H"), ("CHIP", "H"), ("NEP", "H"), ("TPO2", "T"), ("Q_Q", "X")],
)
@pytest.mark.parametrize("position", [0, 5, 11])
def test_modified_residues_have_the_code_of_their_parent(read_records, peptide, name, code, position):
    lines = format_records(peptide)
    lines[4 * position : 4 * position + 4] = format_records(peptide[[position]], "HETATM", residue_names=[name])
    (result,) = read_records(lines).chains
    assert (len(result), result.sequence[position], result.residue_names[position]) == (12, code, name)


def test_residues_between_gaps_are_kept(read_records, peptide):
    (result,) = read_records(
        format_records(peptide[:3]),
        format_records(peptide[[5]], "HETATM", residue_names=["MSE"]),
        format_records(peptide[7:10]),
        add_oxt(format_records(peptide[[11]])),
    ).chains
    assert result.residue_numbers.tolist() == [1, 2, 3, 6, 8, 9, 10, 12]


@pytest.mark.parametrize(
    "ligand",
    [
        ["TER", *format_free_amino_acid("HETATM")],
        format_free_amino_acid("HETATM"),
        format_free_amino_acid("HETATM")[:-1],
        format_free_amino_acid("HETATM", "MSE"),
        format_free_amino_acid("HETATM", "SAH"),
        ["TER", *format_free_amino_acid("ATOM")],
        ["TER", *format_free_amino_acid("ATOM", chain_id="L")],
        # As in entry 2NWL of the OPM database.
        ["TER", *format_free_amino_acid("ATOM", "ASP", 501, "D"), *format_free_amino_acid("ATOM", "ASP", 601, "D")],
        ["TER", *format_records(translate(load_sample_chain()[:2], number_offset=400), "HETATM")],
        [
            "HETATM    1 CA    CA A 401       1.000   1.000   1.000",
            "ATOM      1  O   HOH A 402       9.000   1.000   1.000",
        ],
    ],
)
def test_ligands_are_not_part_of_the_chain(read_records, peptide, ligand):
    structure = read_records(format_records(peptide), ligand)
    assert_chains_match(structure.chains, peptide)
    assert not structure.omissions


@pytest.mark.parametrize(
    ("numbers", "codes"),
    [
        ([110, 111, 112, 112, 113, *range(200, 207)], ["", "", "A", *[""] * 9]),
        (range(-5, 7), [""] * 12),
        (range(12, 0, -1), [""] * 12),
        ([1, 2, 3, 3, 3, *range(4, 11)], [""] * 12),
    ],
)
def test_file_order_is_chain_order(read_records, peptide, numbers, codes):
    expected = peptide.replace(residue_numbers=list(numbers), insertion_codes=codes)
    assert_chains_match(read_records(format_records(expected)).chains, expected)


@pytest.mark.parametrize("marker", ["TER", "OXT", "segment id"])
@pytest.mark.parametrize("number_offset", [-20, 12, 15, 100])
@pytest.mark.parametrize("chain_id", ["A", ""])
def test_terminus_markers_separate_molecules(read_records, peptide, marker, number_offset, chain_id):
    first = peptide.replace(chain_id=chain_id)
    second = translate(first, number_offset=number_offset)
    lines = format_records(first, segment="PROA" if marker == "segment id" else "")
    lines = {"TER": [*lines, "TER"], "OXT": add_oxt(lines)}.get(marker, lines)
    assert_chains_match(read_records(lines, format_records(second)).chains, first, second)


def test_repeated_numbers_separate_molecules(read_records, peptide):
    structure = read_records(format_records(peptide), format_records(translate(peptide)))
    assert_chains_match(structure.chains, peptide, translate(peptide))


@pytest.mark.parametrize("gap_length", [0, 4])
def test_ter_at_a_bond_or_a_short_missing_loop_does_not_separate(read_records, chain, gap_length):
    structure = read_records(format_records(chain[:20]), ["TER"], format_records(chain[20 + gap_length :]))
    assert [len(result) for result in structure.chains] == [len(chain) - gap_length]


def test_residue_labels_in_the_segment_columns_do_not_separate(read_records, chain):
    parts = [format_records(chain[[index]], segment=f"{index:04d}") for index in range(30) if index != 15]
    assert [len(result) for result in read_records(*parts).chains] == [29]

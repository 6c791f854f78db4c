"""Alternate locations, duplicate atoms, and atoms that are listed out of order."""

import numpy as np
import pytest
from structure_support import assert_chains_match, format_records, translate

from aminoaseed.structures.io.omissions import OmissionKind


def count_omissions(structure):
    return {omission.kind: omission.count for omission in structure.omissions}


@pytest.mark.parametrize(("first", "second"), ["AB", "12", "BC", "BA"])
@pytest.mark.parametrize("length", [1, 3])
def test_first_conformer_is_selected(read_records, peptide, first, second, length):
    part = peptide[4 : 4 + length]
    structure = read_records(
        format_records(peptide[:4]),
        format_records(part, altloc=first),
        format_records(part, altloc=second, coords=part.coords + 0.4, residue_names=["TRP"] * length),
        format_records(peptide[4 + length :]),
    )
    assert_chains_match(structure.chains, peptide)
    assert not structure.omissions


def test_complete_conformer_precedes_an_incomplete_one(read_records, peptide):
    lines = format_records(peptide)
    incomplete = format_records(peptide[4:5], altloc="A", residue_names=["TRP"])[1:]
    lines[16:20] = incomplete + format_records(peptide[4:5], altloc="B")
    assert_chains_match(read_records(lines).chains, peptide)


@pytest.mark.parametrize("length", [1, 3])
def test_conformers_without_labels_are_reported_as_duplicates(read_records, peptide, length):
    repeated = translate(peptide[4 : 4 + length], 0.3)
    structure = read_records(*map(format_records, [peptide[: 4 + length], repeated, peptide[4 + length :]]))
    assert_chains_match(structure.chains, peptide)
    assert count_omissions(structure) == {OmissionKind.DUPLICATE_ATOMS: 4 * length}


@pytest.mark.parametrize("position", [10, 48], ids=["adjacent", "at the end"])
def test_repeated_atom_is_reported(read_records, peptide, position):
    lines = format_records(peptide)
    lines.insert(position, lines[9])
    structure = read_records(lines)
    assert_chains_match(structure.chains, peptide)
    assert count_omissions(structure) == {OmissionKind.DUPLICATE_ATOMS: 1}


@pytest.mark.parametrize("late_atoms", [{"O"}, {"N"}, {"C", "O"}, {"CA", "C", "O"}])
@pytest.mark.parametrize("separator", [[], ["TER"]])
def test_atoms_listed_apart_from_their_residue_are_kept(read_records, peptide, late_atoms, separator):
    lines = format_records(peptide)
    late_lines = [line for line in lines if line[13:16].strip() in late_atoms]
    structure = read_records([line for line in lines if line not in late_lines], separator, late_lines)
    assert_chains_match(structure.chains, peptide)
    assert not structure.omissions


def test_late_atoms_join_the_nearest_molecule_with_their_id(read_records, peptide):
    lines = format_records(peptide) + format_records(translate(peptide))
    oxygens = lines[3::4]
    del lines[3::4]
    assert_chains_match(read_records(lines, oxygens[::-1]).chains, peptide, translate(peptide))


@pytest.mark.parametrize("record_count", [1, 4], ids=["by atom", "by residue"])
@pytest.mark.parametrize("segments", [["", "", ""], ["A", "B", "C"]])
def test_interleaved_copies_are_separated(read_records, peptide, record_count, segments):
    copies = [translate(peptide, 30 * index) for index in range(3)]
    lines = np.array([format_records(copy, segment=name) for copy, name in zip(copies, segments, strict=True)])
    structure = read_records(lines.reshape(3, -1, record_count).transpose(1, 0, 2).ravel())
    assert_chains_match(structure.chains, *copies)


def test_incomplete_residues_are_skipped_and_counted(read_records, peptide):
    lines = format_records(peptide)
    del lines[4 * 7 + 3], lines[4 * 5 + 2], lines[0]
    lines[4] = lines[4][:30] + "     nan" + lines[4][38:]
    structure = read_records(lines)
    (result,) = structure.chains
    assert result.residue_numbers.tolist() == [3, 4, 5, 7, 8, 9, 10, 11, 12]
    assert np.isnan(result.coords[4, 3]).all()
    assert result.incomplete_residues == count_omissions(structure)[OmissionKind.INCOMPLETE_RESIDUES] == 3


@pytest.mark.parametrize("is_listed_last", [False, True])
def test_chromophore_is_counted(read_records, peptide, is_listed_last):
    records = format_records(peptide[5:6], "HETATM", residue_names=["CR2"])
    chromophore = [line.replace(" N  ", " N1 ").replace(" CA ", " CA1").replace(" C  ", " C3 ") for line in records[:3]]
    parts = [format_records(peptide[:5]), format_records(peptide[6:])]
    parts.insert(2 if is_listed_last else 1, chromophore)
    structure = read_records(*parts)
    assert [(len(chain), chain.incomplete_residues) for chain in structure.chains] == [(11, 1)]
    assert structure.omissions[0].detail == "CR2 A6"


@pytest.mark.parametrize("chain_id", ["A", "B"])
def test_ca_only_chain_in_a_complex_is_reported(read_records, peptide, chain_id):
    structure = read_records(
        format_records(peptide), ["TER"], format_records(translate(peptide), chain_id=chain_id)[1::4]
    )
    assert_chains_match(structure.chains, peptide)
    assert [(item.kind, item.detail) for item in structure.omissions] == [
        (OmissionKind.CA_ONLY_CHAINS, f"chain {chain_id}")
    ]

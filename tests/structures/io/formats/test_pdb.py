import numpy as np
import pytest
from structure_support import assert_chains_match, format_records, translate

from aminoaseed import InputError, read_chains
from aminoaseed.structures.io.omissions import OmissionKind


@pytest.mark.parametrize("separator", [["ENDMDL", "MODEL        2"], ["END"]])
def test_further_models_are_reported_or_read(read_records, peptide, separator):
    parts = format_records(peptide), separator, format_records(translate(peptide))
    first = read_records(*parts)
    assert_chains_match(first.chains, peptide)
    assert [(omission.kind, omission.count) for omission in first.omissions] == [(OmissionKind.EXTRA_MODELS, 1)]
    both = read_records(*parts, models="all")
    assert_chains_match(both.chains, peptide, translate(peptide))
    assert ([chain.model for chain in both.chains], both.omissions) == ([1, 2], ())


def test_concatenated_files_are_one_model(read_records, peptide):
    structure = read_records(
        format_records(peptide), ["END"], format_records(translate(peptide), chain_id="B"), ["END"]
    )
    assert [(chain.chain_id, chain.model) for chain in structure.chains] == [("A", 1), ("B", 1)]


def test_two_letter_chain_ids_do_not_change_residue_names(read_records, chain):
    # HISA, HISB, LYSH and ASPP are force-field names.
    assert set("HKD") <= set(chain.sequence)
    ids = ["A", "AA", "BA", "HA", "PA", "AB"]
    expected = [translate(chain, 60 * index, len(chain) * index).replace(chain_id=id_) for index, id_ in enumerate(ids)]
    assert_chains_match(read_records(*map(format_records, expected)).chains, *expected)


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        (["9999 ", "A000 ", "A00Z ", "a000 "], [9999, 10000, 10035, 1223056]),
        (["9999 ", "2710 ", "271a ", "a000 "], [9999, 10000, 10010, 40960]),
        (["9998 ", "9999 ", "10000", "10001"], [9998, 9999, 10000, 10001]),
        (["9998 ", "9999 ", "**** ", "**** "], [9998, 9999, 9999, 9999]),
    ],
    ids=["hybrid-36", "hexadecimal", "five digits", "overflow"],
)
def test_residue_numbers_above_9999(read_records, peptide, fields, expected):
    lines = [line[:22] + fields[index // 4] + line[27:] for index, line in enumerate(format_records(peptide[:4]))]
    waters = [f"ATOM  *****  O   HOH W{field}     46.000   0.000   0.000" for field in fields]
    assert_chains_match(read_records(lines, waters).chains, peptide[:4].replace(residue_numbers=expected))


@pytest.mark.parametrize(
    ("transform", "chain_id"),
    [
        (lambda line: line[:21] + "HEAVY" + line[22:], "HEAVY"),
        (lambda line: "ATOM  123456" + line[11:], "A"),
        (lambda line: " ".join(line[:54].split()) + " -0.3000 1.8240", "A"),
        (lambda line: "\t".join((line[:21] + line[22:54]).split()) + "\t-0.3\t1.8", ""),
        (lambda line: line[:54] + " -0.3000 1.8240", "A"),
        (lambda line: f"{line[:66]}    {float(line[30:38]) % 1:6.3f} OA", "A"),
        (lambda line: "  " + line, "A"),
    ],
    ids=["long chain id", "long serial", "PQR with spaces", "PQR with tabs", "PQR", "PDBQT", "indented"],
)
def test_other_column_layouts(read_records, chain, transform, chain_id):
    expected = chain[np.r_[:10, 14:24]]
    structure = read_records(map(transform, format_records(expected)))
    assert_chains_match(structure.chains, expected.replace(chain_id=chain_id))


def test_other_coordinate_precision(read_records, peptide):
    expected = peptide.replace(coords=(peptide.coords + 20_000).round(2))
    positions = ["".join(f"{value:8.2f}" for value in position) for position in expected.coords.reshape(-1, 3)]
    lines = [line[:30] + text + line[54:] for line, text in zip(format_records(peptide), positions, strict=True)]
    np.testing.assert_allclose(read_records(lines).chains[0].coords, expected.coords, atol=0.01)


def test_pqr_radii_are_not_b_factors(read_records, peptide):
    assert np.isnan(read_records(format_records(peptide, b_factors=1.8), name="x.pqr").chains[0].b_factors).all()


@pytest.mark.parametrize(
    ("transform", "cause"),
    [
        (lambda line: line[:40], "cut short"),
        (lambda line: line[:52], "cut short"),
        (lambda line: line[:30] + "********" + line[38:], "not a number"),
        (lambda line: line[:38] + " " * 8 + line[46:], "not a number"),
        (lambda line: line[:30] + "  1x.000" + line[38:], "not a number"),
        (lambda line: line[:22] + "?? 3" + line[26:], "residue number"),
        (lambda line: line.replace(" ", "\xa0"), "ASCII"),
        (lambda line: line.replace("  CA ", "\xa0 CA "), "ASCII"),
    ],
)
def test_invalid_record_is_named_by_line_number(read_records, peptide, transform, cause):
    lines = format_records(peptide)
    lines[9] = transform(lines[9])
    with pytest.raises(InputError, match=f"x.pdb: line 11: .*{cause}"):
        read_records(["REMARK"], lines)


def test_file_that_ends_inside_a_record_is_rejected(tmp_path, peptide):
    lines = format_records(peptide)
    path = tmp_path / "x.pdb"
    for length in range(1, len(lines[-1])):
        path.write_text("\n".join([*lines[:-1], lines[-1][:length]]))
        with pytest.raises(InputError, match=r"line 48: .*cut short"):
            read_chains(path)
    path.write_text("\n".join(lines))
    assert_chains_match(read_chains(path), peptide)


def test_header(read_records, peptide):
    header = [f"{'HEADER    HYDROLASE':<50}07-MAR-98   1ABC", "REMARK   2 RESOLUTION.    1.85 ANGSTROMS."]
    result = read_records(header, format_records(peptide)).header
    assert (result.deposited, result.resolution) == ("1998-03-07", 1.85)

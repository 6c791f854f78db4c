import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from support import apply_random_transform, format_pdb_lines, list_sample_files, read_sample_chains, write_lines
from tokenizer_support import (
    TINY_EXPORT,
    compute_rmsd_in_place,
    compute_rmsd_with_biotite,
    load_cached_tokenizer,
    write_json_lines,
    write_module,
)

from aminoaseed import Encoding, read_chains, read_token_file, write_token_file
from aminoaseed.structures.io.writing import read_remarks


@pytest.fixture(autouse=True)
def change_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def complex_chains():
    chains = [
        read_sample_chains()[0],
        apply_random_transform(read_sample_chains()[0], 1, 30),
        apply_random_transform(read_sample_chains()[-1], 2, 30),
    ]
    chains = [chain.replace(chain_id=chain_id) for chain, chain_id in zip(chains, "ABC", strict=True)]
    write_lines(Path("complex.pdb"), [line for chain in chains for line in format_pdb_lines(chain)])
    return read_chains("complex.pdb")


def list_file_names(directory="decoded"):
    return sorted(path.name for path in Path(directory).iterdir())


@pytest.mark.parametrize(("token_path", "file_format"), [("tokens.parquet", "pdb"), ("tokens.jsonl", "cif")])
@pytest.mark.parametrize(("tokenizer_name", "max_rmsd"), [("compact", 0.5), ("backbone", 0.85)])
def test_complex_returns_as_one_file_in_place(
    command, complex_chains, tokenizer_name, max_rmsd, token_path, file_format
):
    assert command("encode", "complex.pdb", "--tokenizer", tokenizer_name, "-o", token_path)[0] == 0
    for _ in range(2):
        assert command("decode", token_path, "-o", "decoded", "--format", file_format)[0] == 0
    assert list_file_names() == [f"complex.{file_format}"]
    for decoded, original in zip(read_chains(f"decoded/complex.{file_format}"), complex_chains, strict=True):
        assert (decoded.chain_id, decoded.sequence) == (original.chain_id, original.sequence)
        assert decoded.residue_numbers.tolist() == original.residue_numbers.tolist()
        assert compute_rmsd_in_place(decoded, original) < max_rmsd


def test_rows_are_grouped_by_structure_in_any_order(command, complex_chains):
    chains = [chain[:9].replace(source_path=Path(name)) for chain in complex_chains for name in ("a/x.pdb", "b/x.pdb")]
    write_token_file("tokens.jsonl", load_cached_tokenizer("compact").encode(chains))
    status, output = command("decode", "tokens.jsonl", "-o", "decoded")
    assert status == 0 and "6 chains in 2 files" in output and "1 files have a suffix" in output
    for name, source in (("complex.pdb", "a/x.pdb"), ("complex-2.pdb", "b/x.pdb")):
        assert [chain.chain_id for chain in read_chains(f"decoded/{name}")] == ["A", "B", "C"]
        assert f"Source: {source}" in read_remarks(Path("decoded", name))
    assert command("decode", "tokens.jsonl", "-o", "chains", "--split-chains")[0] == 0
    assert len(list_file_names("chains")) == 6 and "complex_B.pdb" in list_file_names("chains")


def test_repeated_chain_starts_another_file(command, complex_chains):
    molecules = [chain[:9].replace(chain_id="A") for chain in complex_chains[:2]]
    write_token_file("tokens.jsonl", 2 * load_cached_tokenizer("compact").encode(molecules))
    assert command("decode", "tokens.jsonl", "-o", "decoded")[0] == 0
    assert list_file_names() == ["complex_A-2.pdb", "complex_A.pdb"]
    for path in Path("decoded").iterdir():
        assert max(map(compute_rmsd_in_place, read_chains(path), molecules, strict=True)) < 0.5


def test_ensemble_returns_as_models(command):
    chain = read_sample_chains()[0][:20].replace(name="nmr", chain_id="A")
    models = [apply_random_transform(chain, number, 5).replace(model=number) for number in (1, 2, 3)]
    write_token_file("tokens.parquet", load_cached_tokenizer("compact").encode(models))
    assert command("decode", "tokens.parquet", "-o", "decoded")[0] == 0
    decoded_models = read_chains("decoded/nmr_A.pdb", models="all")
    assert max(map(compute_rmsd_in_place, decoded_models, models, strict=True)) < 0.4


def test_rows_without_a_codebook_decode_with_the_recorded_tokenizer(command):
    assert command("encode", *list_sample_files()[:2], "--levels", 2, "-o", "all.jsonl")[0] == 0
    write_lines(Path("second.jsonl"), Path("all.jsonl").read_text().splitlines()[1:])
    assert read_token_file("second.jsonl")[0].geometry_codebook is None
    assert command("decode", "second.jsonl", "-o", "decoded")[0] == 0
    chain = read_sample_chains()[1]
    assert compute_rmsd_in_place(read_chains(f"decoded/{chain.label}.pdb")[0], chain) < 0.3


def test_geometry_decodes_after_its_tokenizer_is_removed(command):
    assert command("export", "compact", "-o", "model")[0] == 0
    assert command("encode", list_sample_files()[0], "--tokenizer", "model", "-o", "tokens.parquet")[0] == 0
    shutil.rmtree("model")
    assert command("decode", "tokens.parquet", "-o", "decoded")[0] == 0
    assert list_file_names() == [f"{read_sample_chains()[0].label}.pdb"]


def test_moved_tokenizer_must_be_passed(command):
    shutil.copytree(TINY_EXPORT, "model")
    assert command("encode", list_sample_files()[0], "--tokenizer", "model", "-o", "tokens.parquet")[0] == 0
    Path("model").rename("moved")
    status, output = command("decode", "tokens.parquet", "-o", "decoded")
    assert status == 2 and "was not found; pass --tokenizer" in output
    status, output = command("decode", "tokens.parquet", "-o", "decoded", "--tokenizer", "moved")
    assert status == 0 and "validation chains" in output


def test_bare_ids_decode_to_four_atoms(command):
    write_lines(Path("ids.txt"), ["1 2 3", "4 5"])
    assert command("decode", "ids.txt", "-o", "decoded")[0] == 2
    assert command("decode", "ids.txt", "-o", "decoded", "--tokenizer", TINY_EXPORT)[0] == 0
    (expected,) = load_cached_tokenizer(TINY_EXPORT).decode([Encoding(tokens=[4, 5])])
    atom_lines = [line for line in Path("decoded/chain_2.pdb").read_text().splitlines() if line.startswith("ATOM")]
    assert [line[12:16].strip() for line in atom_lines] == ["N", "CA", "C", "O"] * 2
    np.testing.assert_allclose([float(line[30:38]) for line in atom_lines], expected.coords[..., 0].ravel(), atol=2e-3)


def test_invalid_id_is_reported_with_its_row(command):
    write_lines(Path("ids.txt"), ["1 2 3", "4 99"])
    status, output = command("decode", "ids.txt", "-o", "decoded", "--tokenizer", TINY_EXPORT)
    assert status == 2 and "row 2: the encoding has id 99" in output


def test_bare_geometry_ids_need_the_codec(command):
    chain = read_sample_chains()[0][:30]
    write_lines(Path("ids.txt"), [" ".join(map(str, load_cached_tokenizer("compact").encode([chain])[0].geometry))])
    assert command("decode", "ids.txt", "--tokenizer", "compact", "-o", "decoded")[0] == 2
    assert command("decode", "ids.txt", "--tokenizer", "compact:geometry", "-o", "decoded")[0] == 0
    assert compute_rmsd_with_biotite(read_chains("decoded/chain_1.pdb")[0], chain) < 0.3


def test_output_of_another_token_file_is_not_replaced(command):
    contents = []
    for ids in ("1 2 3", "4 5 6 7", "1 2 3"):
        assert (
            command("decode", write_lines(Path("ids.txt"), [ids]), "-o", "decoded", "--tokenizer", TINY_EXPORT)[0] == 0
        )
        contents.append(Path("decoded/chain_1.pdb").read_bytes())
    assert len(set(contents)) == 1
    assert list_file_names() == ["chain_1-2.pdb", "chain_1.pdb"]


def test_file_names_are_unique_and_stay_in_the_directory(command):
    existing_path = write_lines(Path("decoded/mine_A.pdb"), ["existing"])
    rows = [{"tokens": [1, 2], "name": name} for name in ("../../up", "mine", "twin", "TWIN")]
    assert (
        command("decode", write_json_lines(Path("t.jsonl"), rows), "-o", "decoded", "--tokenizer", TINY_EXPORT)[0] == 0
    )
    assert existing_path.read_text() == "existing\n"
    assert list_file_names() == ["TWIN_A-2.pdb", "_.._up_A.pdb", "mine_A-2.pdb", "mine_A.pdb", "twin_A.pdb"]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"geometry": None}, "row 2 has no `geometry`"),
        ({"residue_numbers": [2**70] * 5}, "row 2: a value has the wrong type"),
        ({"anchors": [[0, 0, 0]]}, "anchors must be"),
        ({"geometry_codebook": None, "tokenizer_id": "other"}, "Tokenizer mismatch"),
    ],
)
def test_invalid_rows_are_rejected(command, changes, message):
    write_token_file("valid.jsonl", load_cached_tokenizer("compact").encode([read_sample_chains()[0][:5]]))
    row = json.loads(Path("valid.jsonl").read_text())
    status, output = command("decode", write_json_lines(Path("rows.jsonl"), [row, row | changes]), "-o", "decoded")
    assert status == 2 and message in output and not Path("decoded").exists()


def test_token_file_never_imports_the_plugin_that_it_names(command, monkeypatch, tmp_path):
    write_module(monkeypatch, tmp_path, "open('mark', 'w')")
    write_json_lines(Path("tokens.jsonl"), [{"tokens": [1], "tokenizer": "my_tokenizer:Plugin"}])
    status, output = command("decode", "tokens.jsonl", "-o", "decoded")
    assert status == 2 and "pass --tokenizer" in output and not Path("mark").exists()

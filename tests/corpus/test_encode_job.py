from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest
from support import format_pdb_lines, list_sample_files, read_sample_chains, write_lines
from tokenizer_support import PLUGIN_NAME, TINY_EXPORT, write_peptide_archive, write_plugin

from aminoaseed import load_tokenizer, read_token_file
from aminoaseed.corpus.encoding import EncodingStats, encode_structures
from aminoaseed.structures.io.streaming import read_structures

FAST_TOKENIZER = ("--tokenizer", "amino-acid")


@pytest.fixture(autouse=True)
def change_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_ensemble(path, chain, model_count):
    """Write chains A and B in each model. Model `k` is translated by `k - 1` Å along each axis."""
    lines = []
    for index in range(model_count):
        lines.append(f"MODEL     {index + 1:4}")
        for chain_id, offset in (("A", 0), ("B", 40)):
            lines += [*format_pdb_lines(chain, chain_id=chain_id, coords=chain.coords + offset + index), "TER"]
        lines.append("ENDMDL")
    return write_lines(Path(path), lines)


def test_failed_files_are_named_and_skipped(command):
    chain = read_sample_chains()[0]
    write_lines(
        Path("in/good.pdb"), [*format_pdb_lines(chain, chain_id="A"), *format_pdb_lines(chain[:9], chain_id="B")[1:]]
    )
    write_lines(Path("in/trace.pdb"), format_pdb_lines(chain)[1::4])
    Path("in/empty.cif").touch()
    status, output = command("encode", "in", *FAST_TOKENIZER, "-o", "tokens.parquet")
    assert status == 1
    for message in ("trace.pdb", "empty.cif", "1 residue(s) without N, CA or C", "2 of 3 files failed"):
        assert message in output
    table = pq.read_table("tokens.parquet")
    assert table["chain_id"].to_pylist() == ["A", "B"] and "vectors" not in table.column_names

    previous_content = Path("tokens.parquet").read_bytes()
    assert command("encode", "in/empty.cif", *FAST_TOKENIZER, "-o", "tokens.parquet")[0] == 2
    assert Path("tokens.parquet").read_bytes() == previous_content
    assert sorted(path.name for path in Path().iterdir()) == ["in", "tokens.parquet"]


@pytest.mark.parametrize("failure", ["Encoding()", "Encoding(tokens=[])", "Encoding(tokens=np.full(len(chain), 9))"])
def test_chain_that_the_tokenizer_cannot_encode_fails_alone(command, monkeypatch, tmp_path, failure):
    write_plugin(monkeypatch, tmp_path, f"{failure} if chain.name == 's0' else Encoding(np.zeros(len(chain), int))")
    archive = write_peptide_archive(tmp_path / "corpus.tar", 4)
    status, output = command("encode", archive, "--tokenizer", PLUGIN_NAME, "-o", "tokens.parquet")
    assert status == 1 and "s0.pdb: chain" in output and "1 of 4 files failed" in output
    assert [encoding.name for encoding in read_token_file("tokens.parquet")] == ["s1", "s2", "s3"]


@pytest.mark.parametrize(
    ("options", "expected_rows"),
    [
        ([], [("A", 1), ("B", 1)]),
        (["--chain", "B", "--models", "all"], [("B", 1), ("B", 2), ("B", 3)]),
        (["--chain", "A, B"], [("A", 1), ("B", 1)]),
    ],
)
def test_chains_and_models_are_selected(command, options, expected_rows):
    path = write_ensemble("ensemble.pdb", read_sample_chains()[0][:12], model_count=3)
    status, output = command("encode", path, *options, *FAST_TOKENIZER, "-o", "tokens.jsonl")
    assert status == 0 and ("Skipped 2 model(s)" in output) == ("all" not in options)
    assert [(encoding.chain_id, encoding.model) for encoding in read_token_file("tokens.jsonl")] == expected_rows


def test_trajectory_gives_a_row_for_each_frame(command):
    from biotite.structure.io import load_structure, save_structure

    chain = read_sample_chains()[0][:12]
    save_structure("frames.xtc", load_structure(write_ensemble("ensemble.pdb", chain, model_count=3)))
    topology = write_ensemble("topology.pdb", chain, model_count=1)
    options = ["--topology", topology, "--models", "all", "--chain", "A", "--tokenizer", TINY_EXPORT]
    assert command("encode", "frames.xtc", *options, "-o", "tokens.parquet")[0] == 0
    encodings = read_token_file("tokens.parquet")
    assert [encoding.model for encoding in encodings] == [1, 2, 3]
    np.testing.assert_allclose(encodings[2].anchors[0], chain.coords[0, 0] + 2, atol=0.02)


def test_output_holds_only_the_paths_that_were_typed(command, tmp_path):
    Path("model").symlink_to(TINY_EXPORT)
    write_lines(Path("in/x.pdb"), format_pdb_lines(read_sample_chains()[0][:9]))
    assert command("encode", "in", "--tokenizer", "model", "-o", "out/tokens.jsonl")[0] == 0
    assert command("encode", "in", "--tokenizer", "model", "-o", "out/shards")[0] == 0
    assert command("decode", "out/tokens.jsonl", "-o", "out/decoded")[0] == 0
    (encoding,) = read_token_file("out/tokens.jsonl")
    assert (encoding.source, encoding.tokenizer_name) == ("in/x.pdb", "model")
    for path in filter(Path.is_file, Path("out").rglob("*")):
        assert not any(bytes(prefix) in path.read_bytes() for prefix in (tmp_path, TINY_EXPORT))


def test_fasta_holds_the_letters_of_3di(command):
    assert command("encode", list_sample_files()[0], "--tokenizer", "3di", "-o", "tokens.fasta")[0] == 0
    header, letters = Path("tokens.fasta").read_text().splitlines()
    (encoding,) = load_tokenizer("3di").encode(read_sample_chains()[:1])
    assert header.split()[0] == f">{read_sample_chains()[0].label}"
    assert letters == "".join("ACDEFGHIKLMNPQRSTVWY"[token] for token in encoding.tokens)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--tokenizer", "position", "-o", "tokens.fasta"], "has no letters"),
        ([*FAST_TOKENIZER, "--vectors", "-o", "tokens.fasta"], "FASTA cannot hold"),
        (["-o", "tokens.csv"], "must be a directory, or end in"),
        (["--min-plddt", "170", "-o", "tokens.jsonl"], "170"),
        (["--tokenizer", TINY_EXPORT.parent / "token_files/tiny.parquet", "-o", "tokens.jsonl"], "cannot encode"),
    ],
)
def test_invalid_options_are_rejected(command, options, message):
    status, output = command("encode", list_sample_files()[0], *options)
    assert status == 2 and message in output and not list(Path().iterdir())


@pytest.mark.parametrize("threshold", [70, 0.7])
def test_plddt_on_either_scale_marks_residues(command, threshold):
    chain, plddt = read_sample_chains()[0][:4], np.array([95, 70, 69, 30])
    for name, values in {"a": plddt * 0, "b": plddt, "c": plddt / 100}.items():
        atoms = zip(format_pdb_lines(chain), values.repeat(4), strict=True)
        write_lines(Path(f"in/AF-{name}-F1-model_v4.pdb"), [f"{line[:60]}{value:6.2f}" for line, value in atoms])
    assert command("encode", "in", "-o", "tokens.parquet", "--min-plddt", threshold, *FAST_TOKENIZER)[0] == 0
    table = pq.read_table("tokens.parquet").to_pydict()
    assert table["plddt"] == [None, *[[95, 70, 69, 30]] * 2]
    assert table["low_confidence"] == [None, *[[False, False, True, True]] * 2]
    assert [len(tokens) for tokens in table["tokens"]] == [4] * 3


def test_progress_reaches_the_end_only_after_the_last_chain_is_encoded(tmp_path):
    tokenizer, statistics, reports = load_tokenizer("constant"), EncodingStats(), []
    tokenizer.residue_batch_size = 100
    structures = read_structures([write_peptide_archive(tmp_path / "corpus.tar", 40)], {})

    def record_progress(fraction):
        reports.append((fraction, statistics.chain_count / 40))

    assert len(list(encode_structures(tokenizer, structures, statistics, set_progress=record_progress))) == 40
    assert len(reports) > 3
    for reported_fraction, encoded_fraction in reports:
        assert reported_fraction == pytest.approx(encoded_fraction, abs=0.15)

import json
from pathlib import Path

import numpy as np
import pytest
from support import apply_random_transform, format_pdb_lines, read_sample_chains, write_lines

from aminoaseed import Chain
from aminoaseed.data.store import Store


def get_labels(split):
    store = Store(Path("store"))
    return sorted(store[index].label for index in store.splits[split])


def read_report():
    return json.loads(Path("store/report.json").read_text())


@pytest.fixture
def prepare(command, tmp_path, monkeypatch):
    """Return a function that runs `prepare in -o store` in a directory with two input files."""
    monkeypatch.chdir(tmp_path)
    chains = read_sample_chains()
    write_lines(
        Path("in/1abc.pdb"), [*format_pdb_lines(chains[2], chain_id="A"), *format_pdb_lines(chains[-1], chain_id="B")]
    )
    write_lines(Path("in/2xyz.pdb"), format_pdb_lines(chains[0], chain_id="A"))
    return lambda *options: command("prepare", "in", "-o", "store", "--validation-fraction=0", *options)


def test_default_and_paper_filters(prepare):
    chain = read_sample_chains()[0]
    shifted_coords = [chain.coords + np.array([3 * index, 0, 0]) for index in range(6)]
    files = {
        "short": format_pdb_lines(chain[:20]),
        "repetitive": format_pdb_lines(chain, residue_names=["GLY"] * len(chain)),
        "long": format_pdb_lines(Chain(chain.sequence * 6, np.concatenate(shifted_coords))),
        "recent": [f"{'HEADER':<50}01-MAY-20   7ABC", *format_pdb_lines(chain)],
        "old": [f"{'HEADER':<50}01-MAY-99   1ABC", *format_pdb_lines(chain)],
        "low_resolution": ["REMARK   2 RESOLUTION.   12.00 ANGSTROMS.", *format_pdb_lines(chain)],
    }
    for name, lines in files.items():
        write_lines(Path(f"in/{name}.pdb"), lines)
    status, output = prepare()
    assert status == 0
    assert "1 chains dropped: shorter than min_length=21" in output
    assert {row["name"] for row in read_report()["dropped"]} == {"short", "repetitive"}
    assert prepare("--paper-rules")[0] == 0
    assert {row["name"] for row in read_report()["dropped"]} == files.keys() - {"old"}


def test_an_unreadable_file_gives_status_1_and_a_store(prepare, tmp_path):
    write_lines(Path("in/corrupt.pdb"), ["no atoms"])
    status, output = prepare()
    assert status == 1
    assert "1 files gave no chain" in output
    assert list(read_report()["failed_files"]) == ["in/corrupt.pdb"]
    assert get_labels("train") == ["1abc_A", "1abc_B", "2xyz_A"]
    assert not any(str(tmp_path) in path.read_text() for path in Path("store").glob("*.json"))


def test_skipped_residues_are_reported(prepare):
    write_lines(Path("in/2xyz.pdb"), format_pdb_lines(read_sample_chains()[0])[1:])
    status, output = prepare()
    assert status == 0
    assert read_report()["incomplete_residues"] == 1
    (line,) = read_report()["omissions"]
    assert "1 residue" in line
    assert output.count(line) == 1


def test_chain_list_selects_chains_and_reports_unmatched_rows(prepare):
    status, output = prepare("--chains", write_lines(Path("list.txt"), ["1ABC.B", "2xyz", "9zzz"]))
    assert status == 0
    assert "1 listed rows match no chain, such as 9zzz" in output
    assert get_labels("train") == ["1abc_B", "2xyz_A"]


@pytest.mark.parametrize(
    "text",
    [
        "structure,chain,split\n1abc,A,train\n1abc,B,validation\n2xyz,,test\n",
        "\ufeffMy split;;\r\n\r\nSplit;Structure;Chain\r\nTrain;in/1ABC.pdb;A\r\n;;\r\nVal; 1abc ;B\r\n",
        "name\tsplit\n1abc\ttraining\n1abc_B\tvalid\n",
    ],
)
def test_split_table_assigns_splits(prepare, text):
    Path("split.csv").write_text(text)
    assert prepare("--split", "split.csv")[0] == 0
    assert (get_labels("train"), get_labels("validation")) == (["1abc_A"], ["1abc_B"])


def test_split_table_distinguishes_files_with_one_name(prepare):
    chains = {"first": read_sample_chains()[0], "second": read_sample_chains()[2], "unlisted": read_sample_chains()[-1]}
    for name, chain in chains.items():
        write_lines(Path(f"in/{name}/model.pdb"), format_pdb_lines(chain))
    lines = ["structure,split", "../in/first/model.pdb,train", "../in/second/model.pdb,validation"]
    assert prepare("--split", write_lines(Path("lists/split.csv"), lines))[0] == 0
    store = Store(Path("store"))
    assert store.splits == {"train": [0], "validation": [1]}
    assert [store[index].sequence for index in (0, 1)] == [chains["first"].sequence, chains["second"].sequence]
    assert "in/unlisted/model.pdb" in {row["source"] for row in read_report()["dropped"]}


def test_validation_copy_of_a_training_chain_is_dropped(prepare):
    write_lines(Path("in/copy.pdb"), format_pdb_lines(apply_random_transform(read_sample_chains()[0], 1)[5:]))
    lines = ["structure,split", "2xyz,train", "copy,validation", "1abc,validation"]
    status, output = prepare("--split", write_lines(Path("split.csv"), lines))
    assert status == 0
    assert "1 chains dropped: validation copy" in output
    assert get_labels("validation") == ["1abc_A", "1abc_B"]


def test_a_chain_in_two_splits_is_rejected(prepare):
    lines = ["structure,split", "2xyz,train", "2XYZ,validation"]
    status, output = prepare("--split", write_lines(Path("split.csv"), lines))
    assert status == 2
    assert "2xyz_A is in both train and validation" in output


@pytest.mark.parametrize("name", ["notes.txt", "store.json", "report.json"])
def test_a_foreign_directory_is_not_replaced(prepare, name):
    path = write_lines(Path("store") / name, ["{}"])
    status, output = prepare()
    assert (status, path.read_text()) == (2, "{}\n")
    assert "is not a store" in output


def test_a_failed_rerun_keeps_the_previous_store(prepare, tmp_path):
    assert prepare()[0] == 0
    status, output = prepare("--min-length=9999")
    assert status == 2
    assert "no chain is left" in output
    assert len(Store(Path("store"))) == 3
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in", "store"]


def test_a_store_with_a_corrupt_index_can_be_prepared_again(prepare):
    assert prepare()[0] == 0
    Path("store/store.json").write_text("{")
    assert prepare()[0] == 0
    assert len(Store(Path("store"))) == 3

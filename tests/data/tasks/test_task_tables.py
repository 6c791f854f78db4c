import numpy as np
import pytest
from support import (
    REFERENCE_DIRECTORY,
    apply_random_transform,
    format_pdb_lines,
    needs_reference,
    read_sample_chains,
    write_lines,
)

from aminoaseed import InputError
from aminoaseed.data.tasks import task_tables
from aminoaseed.data.tasks.task_tables import read_task

CLEAN = "structure,chain,residue,split,label\na.pdb,A,-1,train,0.5\na.pdb,A,2A,train,1.25\nb.pdb,A,2,fold_test,-3\n"


@pytest.fixture
def read_task_text(tmp_path):
    residue_ids = {"residue_numbers": [-1, 2, 2, 3], "insertion_codes": ["", "A", "", ""], "chain_id": "A"}
    for name, chain in zip(("a", "b", "#c"), read_sample_chains(), strict=False):
        write_lines(tmp_path / f"{name}.pdb", format_pdb_lines(chain[:4], **residue_ids))

    def read_text(text):
        (tmp_path / "task.csv").write_bytes(text.encode())
        return read_task(tmp_path / "task.csv")

    return read_text


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ";").replace(".5", ",5").replace(".25", ",25").replace("\n", "\r\n"),
        "\ufeffMy labels,,,,\n,,,,\n" + CLEAN.upper().replace("\n", "\n,,,,\n"),
        CLEAN.replace(",", ", ").replace("2A", "2 a").replace(" 2,", " 2.0,").replace("fold_test", "Fold test"),
        CLEAN.replace(".pdb", "").replace(",A,", ",,") + "a,,3,train,NA\nb,,3,fold_test,\n",
        CLEAN + CLEAN.replace(",-1,", ",-1.000e+00,"),
        "Label,Split,File,Residue Number,iCode\n0.5,train,a.pdb,-1,\n1.25,train,.\\a.pdb,2,A\n-3,fold_test,b.pdb,2,\n",
    ],
)
def test_read_task_gives_one_result_for_equivalent_tables(read_task_text, text):
    task = read_task_text(text)
    assert task.task_type == "regression"
    assert [example.split for example in task.examples] == ["train", "fold_test"]
    expected_labels = [[0.5, 1.25, np.nan, np.nan], [np.nan, np.nan, -3, np.nan]]
    np.testing.assert_array_equal([example.labels for example in task.examples], expected_labels)


def test_read_task_repeats_a_chain_label_at_every_residue(read_task_text):
    task = read_task_text("structure,split,label\na,train,61.5\n#c.pdb,test,48\nb,test,\n")
    assert task.task_type == "chain_regression"
    assert [example.labels.tolist() for example in task.examples] == [[61.5] * 4, [48] * 4]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("a.pdb,A,3,test,1", "line 5: a_A is in two splits"),
        ("copy.pdb,A,3,test,1", "two splits"),
        ("a.pdb,A,-1,train,7", "contradicts line 2"),
        ("a.pdb,A,99,train,1", "1 of 4 labels match no residue"),
        ("a.pdb,A,3,trian,1", "'trian'"),
        ("a.pdb,A,2.5,train,1", "112 or 112A"),
        ("a.pdb,A,three,train,1", "112 or 112A"),
        ("a.pdb,Z,3,train,1", "has the chains 'A'"),
        ("d.pdb,A,3,train,1", "line 5: there is no structure file"),
        ("#a.pdb,A,3,train,1", "write '# ' before a comment"),
    ],
)
def test_read_task_rejects_an_invalid_row(read_task_text, tmp_path, row, message):
    (tmp_path / "copy.pdb").write_bytes((tmp_path / "a.pdb").read_bytes())
    with pytest.raises(InputError, match=message):
        read_task_text(CLEAN + row)


def test_read_task_names_the_missing_residue_column(read_task_text):
    with pytest.raises(InputError, match="'residue' is missing; the header has structure, site, split, label"):
        read_task_text("structure,site,split,label\na,2,train,0\na,3,train,1\n")


def test_read_task_resolves_extended_pdb_ids(read_task_text, tmp_path):
    write_lines(tmp_path / "archive/ab/pdb_00001abc.pdb", format_pdb_lines(read_sample_chains()[0]))
    task = read_task_text("structure,split,label\n1ABC,train,x\n")
    assert task[0].sequence == read_sample_chains()[0].sequence


def test_read_task_warns_of_a_few_unmatched_labels(read_task_text, tmp_path, monkeypatch):
    write_lines(tmp_path / "d.pdb", format_pdb_lines(read_sample_chains()[2][:40], residue_numbers=range(40)))
    warnings = []
    monkeypatch.setattr(task_tables.logger, "warning", lambda template, *values: warnings.append(template % values))
    task = read_task_text("structure,residue,split,label\n" + "".join(f"d,{number},train,1\n" for number in range(41)))
    assert task.examples[0].labels.tolist() == [1] * 40
    assert "1 of 41 labels match no residue" in warnings[0]


@pytest.mark.parametrize("seed", range(3))
def test_read_task_rejects_a_moved_and_renumbered_copy_in_another_split(tmp_path, seed):
    chain = read_sample_chains()[seed]
    copy = apply_random_transform(chain, seed)
    write_lines(tmp_path / "a.pdb", format_pdb_lines(chain))
    write_lines(
        tmp_path / "b.pdb", format_pdb_lines(copy, coords=copy.coords.round(2), residue_numbers=range(len(chain)))
    )
    table = write_lines(tmp_path / "t.csv", ["structure,split,label", "a.pdb,train,x", "b.pdb,test,x"])
    with pytest.raises(InputError, match=r"line 3: one chain is in two splits: b\S* \(test\) is a copy of a"):
        read_task(table)
    write_lines(table, ["structure,split,label", "a.pdb,train,x", "b.pdb,train,y"])
    assert len(read_task(table).examples) == 2


def test_read_task_counts_another_conformer_as_a_near_duplicate(tmp_path):
    chain = read_sample_chains()[0]
    noise = np.random.default_rng(0).normal(scale=0.1, size=chain.coords.shape)
    write_lines(tmp_path / "a.pdb", format_pdb_lines(chain))
    write_lines(tmp_path / "b.pdb", format_pdb_lines(chain, coords=chain.coords + noise))
    task = read_task(write_lines(tmp_path / "t.csv", ["structure,split,label", "a.pdb,train,x", "b.pdb,test,x"]))
    assert task.leaks["test"].near_duplicate_count == 1


@needs_reference
@pytest.mark.parametrize("name", ["xlsx/tasks/mine.xlsx", "enc/tasks/utf16.csv", "labels/tasks/plus_minus.csv"])
def test_reference_tables_equal_their_clean_form(name):
    expected = read_task(REFERENCE_DIRECTORY / "faults/good/tasks/sites.csv")
    assert read_task(REFERENCE_DIRECTORY / "faults" / name).digest == expected.digest


def test_read_task_names_molecules_that_share_a_chain_id(read_task_text, tmp_path):
    chain = read_sample_chains()[0][:5].replace(chain_id="A")
    write_lines(
        tmp_path / "a.pdb", [*format_pdb_lines(chain), "TER", *format_pdb_lines(apply_random_transform(chain, 1, 30))]
    )
    with pytest.raises(InputError, match="2 molecules with the chain id 'A'"):
        read_task_text(CLEAN)

import pytest
from support import format_pdb_lines, read_sample_chains, write_lines

from aminoaseed import InputError
from aminoaseed.data.tasks.suite import read_directory_suite

TASK_LINES = ["structure\tsplit\tlabel", "../a.pdb\ttrain\t40", "../b.pdb\tvalidation\t55", "../c.pdb\ttest\t62"]


@pytest.fixture
def directory(tmp_path):
    for name, chain in zip("abc", read_sample_chains(), strict=False):
        write_lines(tmp_path / f"{name}.pdb", format_pdb_lines(chain[:30]))
    write_lines(tmp_path / "Tasks/melting.txt", TASK_LINES)
    return tmp_path


def test_suite_lists_tables_but_not_prose_or_lock_files(directory):
    write_lines(directory / "Tasks/README.txt", ["One structure for each row."])
    write_lines(directory / "Tasks/~$melting.xlsx", ["lock"])
    write_lines(directory / "Tasks/incomplete.txt", ["structure\tsplit", "../a.pdb\ttrain"])
    tasks = read_directory_suite(directory).tasks
    assert list(tasks) == ["incomplete", "melting"]
    with pytest.raises(InputError, match="missing column 'label'"):
        tasks["incomplete"]()


def test_suite_rejects_two_tables_with_one_name(directory):
    write_lines(directory / "Tasks/melting.csv", TASK_LINES)
    with pytest.raises(InputError, match="have the same name"):
        read_directory_suite(directory)


def test_suite_applies_stated_task_types(directory):
    task = read_directory_suite(directory, {"melting": "regression"}).tasks["melting"]()
    assert task.task_type == "chain_regression"
    with pytest.raises(InputError, match="Did you mean melting"):
        read_directory_suite(directory, {"meltin": "regression"})


def test_suite_records_unreadable_files_of_a_set(directory):
    write_lines(directory / "sets/held_out/a.pdb", format_pdb_lines(read_sample_chains()[0]))
    corrupt_path = write_lines(directory / "sets/held_out/b.pdb", ["no atoms"])
    suite = read_directory_suite(directory)
    assert [chain.name for chain in suite.sets["held_out"]()] == ["a"]
    assert list(suite.failures) == [corrupt_path]


def test_suite_reads_pairs_and_retrieval_sets(directory):
    write_lines(directory / "pairs/motion.csv", ["first,second", "../a.pdb,../c.pdb"])
    lines = ["structure,label,split", "../a.pdb,1.10,Training", "../b.pdb,1.1,test"]
    table = write_lines(directory / "retrieval/folds.csv", lines)
    suite = read_directory_suite(directory)
    assert [(pair.first.name, pair.second.name) for pair in suite.pairs["motion"]()] == [("a", "c")]
    retrieval_set = suite.retrieval_sets["folds"]()
    assert [chain.name for chain in retrieval_set.chains] == ["a", "b"]
    assert (retrieval_set.labels, retrieval_set.splits) == (["1.10", "1.1"], ["train", "test"])
    write_lines(table, [*lines, lines[1]])
    with pytest.raises(InputError, match=r"line 4: .* is also on line 2"):
        suite.retrieval_sets["folds"]()

import gzip

import numpy as np
import pytest
from support import format_pdb_lines, read_sample_chains, write_lines

from aminoaseed import Chain
from aminoaseed.data.tasks.homology import FOLD_TEST, assign_splits, read_cath
from aminoaseed.data.tasks.task_tables import read_task


def test_read_cath_reads_both_formats(tmp_path):
    domain_list = write_lines(tmp_path / "list", ["# header", "1oaiA00     1    10     8    10     1     1  59 1.000"])
    (tmp_path / "b.gz").write_bytes(gzip.compress(b"1oaiA00 v4_3_0 1.10.8.10 561-619:A"))
    assert read_cath(domain_list) == read_cath(tmp_path / "b.gz") == {("1oai", "A"): ["1.10.8.10"]}


@pytest.mark.parametrize("seed", range(3))
def test_assign_splits_keeps_fold_test_superfamilies_out_of_training(seed):
    generator = np.random.default_rng(seed)
    coords = read_sample_chains()[0].coords[:40]
    chains = [Chain("".join(generator.choice(list("ACDEFGHIKL"), 40)), coords) for _ in range(600)]
    # Two folds that the authors' bare T and H numbers would merge.
    all_codes = [f"{cath_class}.10.8.{number}" for cath_class in (1, 2) for number in range(10)]
    domains = [list(generator.choice(all_codes, 2 if index % 10 == 0 else 1)) for index in range(600)]
    splits = np.array(assign_splits(chains, domains, seed))

    def get_superfamilies(split):
        return {code for index in np.flatnonzero(splits == split) for code in domains[index]}

    assert not get_superfamilies(FOLD_TEST) & get_superfamilies("train")
    assert sorted(code[0] for code in get_superfamilies(FOLD_TEST)) == ["1"] * 4 + ["2"] * 4
    assert get_superfamilies("superfamily_test") <= get_superfamilies("train")
    fractions = [np.mean(splits == name) for name in ("train", "validation", FOLD_TEST, "superfamily_test")]
    assert fractions == pytest.approx([0.48, 0.104, 0.32, 0.096], abs=0.07)


@pytest.fixture
def cath_path(tmp_path):
    chains = [chain for chain in read_sample_chains() if chain.name[0].isdigit()]
    lines = [f"{chain.name[:4]}{chain.chain_id}00 v4 3.40.50.{index % 3} 1-9:A" for index, chain in enumerate(chains)]
    return write_lines(tmp_path / "cath", lines)


def test_split_command_writes_a_readable_task(command, suite, cath_path, tmp_path):
    output_path = tmp_path / "new/out.csv"
    status, output = command("split", suite / "tasks/b_factor.csv", "--cath", cath_path, "-o", output_path)
    assert status == 0
    assert "1 chains skipped: not in CATH" in output
    task = read_task(output_path)
    assert set(task.splits) == {"train", "validation", "fold_test", "superfamily_test"}
    assert {example.group for example in task.examples} == {f"3.40.50.{number}" for number in range(3)}


def test_split_command_reports_skipped_residues(command, tmp_path):
    write_lines(tmp_path / "1abc.pdb", format_pdb_lines(read_sample_chains()[0], chain_id="A")[1:])
    table = write_lines(tmp_path / "labels.csv", ["structure,label", "1abc,x"])
    cath_path = write_lines(tmp_path / "cath", ["1abcA00 v4 3.40.50.1 1-9:A"])
    status, output = command("split", table, "--cath", cath_path, "-o", tmp_path / "out.csv")
    assert status == 0
    assert output.count("Skipped 1 residue") == 1


def test_split_command_replaces_only_its_own_output(command, suite, cath_path, tmp_path):
    output_path = tmp_path / "out.csv"
    arguments = ["split", suite / "tasks/family.csv", "--cath", cath_path, "-o"]
    assert command(*arguments, output_path)[0] == 0
    assert command(*arguments, output_path, "--seed", 1)[0] == 0
    output_path.write_text(output_path.read_text().replace("protease\n", "edited\n"))
    for path in (output_path, cath_path):
        content = path.read_text()
        status, output = command(*arguments, path)
        assert (status, path.read_text()) == (2, content)
        assert "Cannot overwrite" in output

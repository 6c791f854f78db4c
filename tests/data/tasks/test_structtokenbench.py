"""Files built to the described layout of the authors' release, and one real label-only file."""

import shutil
import sys
import types

import numpy as np
import pandas as pd
import pytest
import torch
from support import REFERENCE_DIRECTORY, format_pdb_lines, needs_reference, read_csv, read_sample_chains, write_lines

from aminoaseed import InputError
from aminoaseed.data.tasks.structtokenbench import find_release_root, read_release_suite

SPLITS = ["train", "validation", "fold_test", "superfamily_test"]
SITE_FIELDS = {
    "interpro": ["binding_label", "activesite_label", "conservedsite_label", "repeat_label"],
    "biolip2": ["binding_label", "catalytic_label"],
}


class WrappedProteinChain:
    def __init__(self, chain):
        self.sequence, self.residue_index = chain.sequence, chain.residue_numbers
        self.insertion_code = chain.insertion_codes.astype("U4")
        self.atom37_positions = np.full((len(chain), 37, 3), np.nan, np.float32)
        self.atom37_positions[:, [0, 1, 2, 4]] = chain.coords
        self.atom37_positions[1, 0] = np.nan


def get_chains():
    return [chain[: 30 + index] for index, chain in enumerate(read_sample_chains()[:9])]


def build_structure_fields(chain, prefix=""):
    fields = {
        "pdb_id": np.str_(chain.name),
        "chain_id": b"A",
        "residue_range": [""],
        "pdb_chain": WrappedProteinChain(chain),
    }
    return {prefix + name: value for name, value in fields.items()}


def build_site_labels(chain):
    return [int(index % 3 == 0) for index in range(len(chain))]


def build_bindshake_fields(chain):
    return {"binding_site": build_site_labels(chain)[3:], "residue_index": list(chain.residue_numbers[3:])}


def build_flexibility_fields(chain):
    positions = np.arange(len(chain), dtype=float)
    columns = {
        "seq": np.array(list(chain.sequence), object),
        "RMSF": positions,
        "n": positions.astype(int),
        "Bfactor": 200 * positions,
        "Neq": 30 * positions,
    }
    frame = pd.DataFrame(columns)
    frame.columns = pd.Index(list(columns), dtype=object)  # As before pandas 3, with which the release was written.
    return {"annot_df": frame}


def build_fold_fields(chain):
    fold = [295, 3, 4][len(chain) % 3]
    return {"fold_label": np.int64(fold), "residue_range": [f"-9-{chain.residue_numbers[9]}"]}


def save_rows(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(sys.modules, "protein_chain", types.SimpleNamespace(WrappedProteinChain=WrappedProteinChain))
        patch.setattr(WrappedProteinChain, "__module__", "protein_chain")
        torch.save(rows, path)


def save_splits(directory, stem, splits, build_label_fields):
    rows = [build_structure_fields(chain) | build_label_fields(chain) for chain in get_chains()]
    for split in splits:
        save_rows(directory / f"processed_structured{stem}{split}", rows)


def save_site_splits(directory, stem, field, splits=SPLITS):
    save_splits(directory, stem, splits, lambda chain: {field: build_site_labels(chain)})


@pytest.fixture(scope="module")
def release_root(tmp_path_factory):
    root = tmp_path_factory.mktemp("release") / "struct_token_bench_release_data_download/data"
    local = root / "functional/local"
    for source, fields in SITE_FIELDS.items():
        for field in fields:
            save_site_splits(local / source, f"_{field}_", field)
    save_site_splits(local / "proteinglue_epitoperegion", "_epitope_region_", "epitope_label")
    bindshake_splits = ["train", "validation", "test"]
    save_splits(local / "proteinshake_bindingsite", "_binding_site_", bindshake_splits, build_bindshake_fields)
    save_splits(root / "physicochemical/atlas", "_", SPLITS, build_flexibility_fields)
    fold_splits = ["train", "valid", "test_fold_holdout", "test_superfamily_holdout", "test_family_holdout"]
    save_splits(root / "structural/remote_homology", "_", fold_splits, build_fold_fields)
    for name in ("casp14", "cameo"):
        save_splits(root / "utility" / name, "", [""], lambda chain: {})
    pair_rows = [
        build_structure_fields(chain, "prot1_")
        | build_structure_fields(chain[index:], "prot2_")
        | {"tm_score": np.float64(1 - index / 10), "negrmsd_score": -index}
        for index, chain in enumerate(get_chains())
    ]
    for name in ("apo_holo", "fold_switching"):
        save_rows(root / f"sensitivity/conformational/processed_structured_tm_score_{name}_test", pair_rows)
    return root


def test_find_release_root_accepts_each_level_of_the_unpacked_archive(release_root):
    for directory in (release_root, release_root.parent, release_root.parents[1]):
        assert find_release_root(directory) == release_root
    assert find_release_root(release_root / "utility") is None


def test_labels_are_assigned_to_their_residues(release_root):
    tasks = {name: read_task() for name, read_task in read_release_suite(release_root, None).tasks.items()}
    chain = get_chains()[0]
    positions = np.delete(np.arange(len(chain)), 1)
    examples = {name: task.examples[0] for name, task in tasks.items()}
    np.testing.assert_array_equal(examples["Con"].chain.coords, chain.coords[positions])
    np.testing.assert_array_equal(examples["Con"].labels, positions % 3 == 0)
    np.testing.assert_array_equal(examples["BindShake"].labels, np.where(positions < 3, np.nan, positions % 3 == 0))
    for name, factor in (("FlexRMSF", 1), ("FlexBFactor", 2), ("FlexNEQ", 3)):
        np.testing.assert_allclose(examples[name].labels, factor * positions, rtol=1e-6)
    np.testing.assert_array_equal(examples["Homo"].labels, np.where(positions <= 9, 44, np.nan))
    assert (len(tasks["Homo"].splits["train"]), len(tasks["Homo"].classes)) == (6, 45)


@pytest.mark.parametrize(("repaired_splits", "is_repaired"), [(SPLITS, True), (SPLITS[:2], False)])
def test_repaired_labels_are_preferred_if_every_split_has_them(tmp_path, repaired_splits, is_repaired):
    directory = tmp_path / "functional/local/interpro"
    save_site_splits(directory, "_repeat_label_", "repeat_label")
    stem = "_sifts_v1_repeat_label_"
    save_splits(directory, stem, repaired_splits, lambda chain: {"repeat_label": [1] * len(chain)})
    task = read_release_suite(tmp_path, None).tasks["Rep"]()
    assert [example.labels.all() for example in task.examples] == [is_repaired] * 36
    assert ("shifted" in task.note, "SIFTS" in task.note) == (not is_repaired, is_repaired)


@pytest.mark.slow
@pytest.mark.parametrize("protocol", ["default", "paper"])
def test_bench_scores_the_complete_release(release_root, command, tmp_path, protocol):
    settings = ["probe={steps: 1, hidden: 8, learning_rates: [0.01]}", "resamples=5", "controls=false"]
    arguments = [release_root.parents[1], "--tokenizer", "3di", "-o", tmp_path, f"protocol={protocol}", *settings]
    status, output = command("bench", *arguments)
    assert status == 0
    assert "shifted" in output
    rows = read_csv(tmp_path / "results.csv")
    probe_rows = [row for row in rows if row["perspective"] == "effectiveness"]
    assert (len({row["task"] for row in probe_rows}), len(probe_rows)) == (12, 24)
    assert {row["task"] for row in probe_rows if "shifted" in row["note"]} == {"BindInt", "CatInt", "Con", "Rep"}
    assert {row["task"] for row in probe_rows if "merged" not in row["note"]} == {"BindShake", "Homo"}
    assert {row["task"] for row in rows} >= {"apo_holo", "fold_switching", "casp14", "cameo"}


@needs_reference
def test_a_real_label_only_file_is_joined_to_structures(tmp_path):
    shutil.copytree(
        REFERENCE_DIRECTORY / "release-sample", tmp_path / "functional/local/interpro", copy_function=shutil.copyfile
    )
    with pytest.raises(InputError, match="structures=DIRECTORY"):
        read_release_suite(tmp_path, None).tasks["BindInt"]()
    chain = read_sample_chains()[0][:100]
    write_lines(tmp_path / "pdb/2C9V.pdb", format_pdb_lines(chain, chain_id="A", residue_numbers=range(1, 101)))
    (example,) = read_release_suite(tmp_path, tmp_path / "pdb").tasks["BindInt"]().examples
    assert example.split == "validation"
    assert example.chain.residue_numbers[example.labels == 1].tolist() == list(range(45, 56))

"""The files and label fields of each task in the authors' release of StructTokenBench."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aminoaseed.data.store import TRAIN, VALIDATION
from aminoaseed.data.tasks.task import TaskType
from aminoaseed.structures.chain import Chain
from aminoaseed.utils.pickle_stubs import convert_stub, get_dataframe_column

type ReleaseRow = dict[str, Any]

PROCESSED_PREFIX = "processed_structured"
REPAIRED_PREFIX = "processed_structured_sifts_v1"
"""Starts the names of the InterPro files that the authors' `relabel_interpro.py` writes."""

_HOMOLOGY_SPLITS = {name: name for name in (TRAIN, VALIDATION, "fold_test", "superfamily_test")}
_MERGED_GROUPS_NOTE = "unrelated CATH groups are merged, so test chains can have relatives or copies in training"
_SINGLE_SITE_NOTE = f"each row marks one site and the chain's other sites are 0; {_MERGED_GROUPS_NOTE}"
_SHIFTED_LABELS_NOTE = (
    f"many labels are shifted, as UniProt positions were used as residue numbers; {_SINGLE_SITE_NOTE}"
)
_REPAIRED_LABELS_NOTE = f"the labels are the authors' SIFTS repair, which postdates the paper; {_SINGLE_SITE_NOTE}"
# The folds that the authors keep in the Homo task, in class order.
_FOLDS = (
    0, 3, 13, 14, 18, 21, 22, 26, 36, 39, 42, 45, 47, 49, 51, 52, 56, 59, 60, 61, 70, 73, 77, 78, 81, 84, 88, 90, 91,
    95, 97, 113, 124, 126, 132, 133, 135, 143, 153, 176, 178, 179, 180, 246, 295,
)  # fmt: skip
_RANGE_PATTERN = re.compile(r"(-?\d+)[A-Za-z]?-(-?\d+)")


@dataclass(frozen=True)
class TaskLayout:
    """Describe where the release stores one task, and how to read its labels.

    Attributes:
        directory: The directory of the task's files, relative to the release's root.
        file_stem: The part of each file name that precedes the split name.
        get_labels: Returns the `[residue_count]` labels of a row, given the row and its chain.
        note: The known flaws of the original files.
        task_type: What the labels mean.
        split_names: The release's name for each split.
        classes: The class names of a multiclass task.
        deleted_training_indices: The training rows that the authors' loader deletes, one after the other.
    """

    directory: str
    file_stem: str
    get_labels: Callable[[ReleaseRow, Chain], NDArray[Any]]
    note: str = ""
    task_type: TaskType = TaskType.BINARY
    split_names: Mapping[str, str] = field(default_factory=lambda: _HOMOLOGY_SPLITS)
    classes: tuple[str, ...] = ()
    deleted_training_indices: tuple[int, ...] = ()

    def find_files(self, root: Path) -> dict[str, Path]:
        """Return the file of each split that is present under `root`.

        The repaired files are used if every split has one, so that a task never mixes two labelings. Otherwise a
        processed file, which embeds coordinates, is preferred to a label-only one.
        """
        original_files = self._find_prefixed_files(root, "") | self._find_prefixed_files(root, f"{PROCESSED_PREFIX}_")
        repaired_files = self._find_prefixed_files(root, f"{REPAIRED_PREFIX}_")
        files = repaired_files if original_files.keys() <= repaired_files.keys() else original_files
        return {split: files[split] for split in self.split_names if split in files}

    def get_note(self, root: Path) -> str:
        """Return the known flaws of the files that `find_files(root)` returns."""
        is_repaired = any(path.name.startswith(REPAIRED_PREFIX) for path in self.find_files(root).values())
        return _REPAIRED_LABELS_NOTE if is_repaired else self.note

    def _find_prefixed_files(self, root: Path, prefix: str) -> dict[str, Path]:
        directory = root / self.directory
        paths = {split: directory / f"{prefix}{self.file_stem}{name}" for split, name in self.split_names.items()}
        return {split: path for split, path in paths.items() if path.is_file()}


def _build_range_mask(chain: Chain, ranges: Any) -> NDArray[np.bool_]:
    """Return which residues lie in `ranges`: inclusive author numbers, such as 6-100 or -2-40."""
    mask = np.zeros(len(chain), dtype=bool)
    for first, last in _RANGE_PATTERN.findall(str(convert_stub(ranges))):
        mask |= (chain.residue_numbers >= int(first)) & (chain.residue_numbers <= int(last))
    return mask


def _get_site_labels(label_field: str, row: ReleaseRow, chain: Chain) -> NDArray[Any]:
    if "pdb_chain" not in row and "fragments" in row:
        return _build_range_mask(chain, row["fragments"])
    return np.asarray(convert_stub(row[label_field]))


def _get_numbered_site_labels(row: ReleaseRow, chain: Chain) -> NDArray[Any]:
    residue_numbers = map(int, convert_stub(row["residue_index"]))
    labels = dict(zip(residue_numbers, convert_stub(row["binding_site"]), strict=True))
    return np.array([labels.get(number, np.nan) for number in chain.residue_numbers.tolist()])


def _get_flexibility_labels(column: str, scale: float, row: ReleaseRow, chain: Chain) -> NDArray[Any]:
    return scale * get_dataframe_column(row["annot_df"], column)


def _get_fold_labels(row: ReleaseRow, chain: Chain) -> NDArray[Any]:
    fold = int(convert_stub(row["fold_label"]))
    labels = np.full(len(chain), _FOLDS.index(fold) if fold in _FOLDS else np.nan, dtype=np.float32)
    if any(convert_stub(row["residue_range"])):
        labels[~_build_range_mask(chain, row["residue_range"])] = np.nan
    return labels


def _create_site_layout(source: str, label_field: str, note: str, file_stem: str = "") -> TaskLayout:
    get_labels = partial(_get_site_labels, label_field)
    return TaskLayout(f"functional/local/{source}", f"{file_stem or label_field}_", get_labels, note)


def _create_flexibility_layout(column: str, scale: float) -> TaskLayout:
    get_labels = partial(_get_flexibility_labels, column, scale)
    return TaskLayout("physicochemical/atlas", "", get_labels, _MERGED_GROUPS_NOTE, TaskType.REGRESSION)


TASK_LAYOUTS = {
    "BindInt": _create_site_layout("interpro", "binding_label", _SHIFTED_LABELS_NOTE),
    "BindBio": _create_site_layout("biolip2", "binding_label", _SINGLE_SITE_NOTE),
    "BindShake": TaskLayout(
        "functional/local/proteinshake_bindingsite",
        "binding_site_",
        _get_numbered_site_labels,
        split_names={name: name for name in (TRAIN, VALIDATION, "test")},
    ),
    "CatInt": _create_site_layout("interpro", "activesite_label", _SHIFTED_LABELS_NOTE),
    "CatBio": _create_site_layout("biolip2", "catalytic_label", _SINGLE_SITE_NOTE),
    "Con": _create_site_layout("interpro", "conservedsite_label", _SHIFTED_LABELS_NOTE),
    "Rep": _create_site_layout("interpro", "repeat_label", _SHIFTED_LABELS_NOTE),
    "Ept": _create_site_layout("proteinglue_epitoperegion", "epitope_label", _MERGED_GROUPS_NOTE, "epitope_region"),
    "FlexRMSF": _create_flexibility_layout("RMSF", 1),
    "FlexBFactor": _create_flexibility_layout("Bfactor", 0.01),
    "FlexNEQ": _create_flexibility_layout("Neq", 0.1),
    "Homo": TaskLayout(
        "structural/remote_homology",
        "",
        _get_fold_labels,
        task_type=TaskType.CLASSES,
        split_names={
            TRAIN: "train",
            VALIDATION: "valid",
            "fold_test": "test_fold_holdout",
            "superfamily_test": "test_superfamily_holdout",
            "family_test": "test_family_holdout",
        },
        classes=tuple(map(str, _FOLDS)),
        deleted_training_indices=(11220, 11958),
    ),
}

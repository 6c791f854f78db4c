"""Classification of files by name and by content."""

import re
from collections.abc import Callable, Iterable
from pathlib import Path

from aminoaseed.structures.io.compression import DECOMPRESSION_ERRORS, read_decompressed
from aminoaseed.structures.io.formats.cif import is_binary_cif, is_text_cif
from aminoaseed.structures.io.formats.foldcomp import is_foldcomp
from aminoaseed.structures.io.formats.pdb import is_pdb
from aminoaseed.structures.io.omissions import OmissionKind

SNIFF_BYTES = 1 << 16

_COMPRESSION = r"(?:\.(?:gz|bz2|xz|zst))?"
_STRUCTURE_SUFFIX = re.compile(
    rf"\.(pdb\d*|ent|brk|pqr|pdbqt|cif|mmcif|pdbx|bcif|gro|fcz){_COMPRESSION}$", re.IGNORECASE
)
_ARCHIVE_SUFFIX = re.compile(rf"\.(?:tar{_COMPRESSION}|tgz|tbz2?|txz|tzst|zip)$", re.IGNORECASE)
_TRAJECTORY_SUFFIX = re.compile(r"\.(?:xtc|trr|dcd)$", re.IGNORECASE)
_UNSUPPORTED_SUFFIX = re.compile(
    rf"\.(?:(?:mmtf|mol2|mae|maegz|crd|g96|nc|pdbml|7z|rar){_COMPRESSION}|(?:pdb|ent|cif|tar)\.(?:z|lz4|lz|br))$",
    re.IGNORECASE,
)
# Large files that accompany predictions. Decompressing their first bytes would slow down the listing of an archive.
_AUXILIARY_SUFFIX = re.compile(rf"\.(?:json|npz|npy|pkl|png|a3m|xml|pdf|parquet){_COMPRESSION}$", re.IGNORECASE)
_ENTRY_FILE = re.compile(
    rf"((?:.*/)?(?:AF-[\w-]+-model_v\d+|pdb_[a-z0-9]{{8}}(?:-assembly\d+)?))\.(cif|bcif|pdb|ent){_COMPRESSION}",
    re.IGNORECASE,
)
_NON_COORDINATE_FILE = re.compile(
    rf"(?:.*/)?(?:(?:pdb_[a-z0-9]{{8}}|\d[a-z0-9]{{3}})(?:[-_]sf|_validation\w*(?:-\w+)?)\.cif|r\d[a-z0-9]{{3}}sf\.ent)"
    rf"{_COMPRESSION}",
    re.IGNORECASE,
)
_FORMAT_PREFERENCE = ("cif", "pdb", "ent", "bcif")


def get_structure_name(path: Path) -> str:
    """Return the file name of `path` without the suffixes of its format and its compression."""
    name = _TRAJECTORY_SUFFIX.sub("", _STRUCTURE_SUFFIX.sub("", path.name))
    return re.sub(rf"{_COMPRESSION}$", "", name, flags=re.IGNORECASE) or path.name


def get_format_suffix(name: str) -> str:
    """Return the lowercase structure suffix of the file name `name`, such as "pdb" for `1abc.PDB.gz`, or ""."""
    match = _STRUCTURE_SUFFIX.search(name)
    return match[1].lower() if match else ""


def has_archive_suffix(name: str) -> bool:
    """Return whether the file name `name` is that of a tar or zip archive."""
    return _ARCHIVE_SUFFIX.search(name) is not None


def is_foldcomp_database(path: Path) -> bool:
    """Return whether `path` is the data file of a Foldcomp database, which has a `.dbtype` file beside it."""
    if not Path(f"{path}.dbtype").is_file() or not path.is_file():
        return False
    with path.open("rb") as file:
        return is_foldcomp(file.read(4))


def is_structure_file(path: Path) -> bool:
    """Return whether `path` has the suffix or the content of a structure file."""
    return bool(get_format_suffix(path.name)) or has_structure_content(path)


def has_structure_content(source: Path | bytes) -> bool:
    """Return whether a file, or its first bytes, starts like a structure file."""
    try:
        prefix = read_decompressed(source, SNIFF_BYTES)
    except DECOMPRESSION_ERRORS:
        return False
    if is_binary_cif(prefix) or is_foldcomp(prefix):
        return True
    # An uncompressed archive contains the text of its members, between NUL bytes.
    return b"\0" not in prefix and (is_text_cif(prefix) or is_pdb(prefix))


def classify_file(name: str, get_source: Callable[[], Path | bytes]) -> bool | OmissionKind:
    """Decide whether to read a file that was found in a directory or an archive.

    Args:
        name: The file name.
        get_source: Returns the path or the first bytes. It is called only if the name is not conclusive.

    Returns:
        True for a structure file or an archive, the reason for skipping a file that may hold a structure, or False.
    """
    if _STRUCTURE_SUFFIX.search(name) or has_archive_suffix(name):
        # macOS stores the metadata of `name` in `._name`.
        return not name.startswith("._") and (OmissionKind.HIDDEN_FILES if name.startswith(".") else True)
    if name.startswith(".") or _AUXILIARY_SUFFIX.search(name):
        return False
    if _TRAJECTORY_SUFFIX.search(name):
        return OmissionKind.TRAJECTORIES
    if _UNSUPPORTED_SUFFIX.search(name):
        return OmissionKind.UNSUPPORTED_FILES
    return has_structure_content(get_source())


def find_redundant_files(paths: Iterable[str]) -> dict[str, OmissionKind]:
    """Find the files that AlphaFold DB and the wwPDB distribute beside the coordinates of an entry.

    Returns:
        The reason for skipping each of `paths` that holds no coordinates, or an entry in a less preferred format.
    """
    redundant_files = {}
    files_by_entry: dict[str, list[tuple[int, str]]] = {}
    for path in paths:
        if match := _ENTRY_FILE.fullmatch(path):
            files_by_entry.setdefault(match[1], []).append((_FORMAT_PREFERENCE.index(match[2].lower()), path))
        elif _NON_COORDINATE_FILE.fullmatch(path):
            redundant_files[path] = OmissionKind.NON_COORDINATE_FILES
    for files in files_by_entry.values():
        for _, path in sorted(files)[1:]:
            redundant_files[path] = OmissionKind.DUPLICATE_FORMATS
    return redundant_files

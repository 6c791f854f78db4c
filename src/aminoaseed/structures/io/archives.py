"""The structure files in a tar archive, a zip archive or a Foldcomp database.

Members are read into memory. The name of a member is never used as a path to write.
"""

import io
import tarfile
import zipfile
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

from aminoaseed.structures.io.compression import DECOMPRESSION_ERRORS, check_file_size
from aminoaseed.structures.io.file_types import (
    SNIFF_BYTES,
    classify_file,
    find_redundant_files,
    get_format_suffix,
    has_archive_suffix,
    is_foldcomp_database,
)
from aminoaseed.structures.io.omissions import Omission, OmissionKind
from aminoaseed.utils.errors import InputError, wrap_errors

# zipfile raises RuntimeError for an encrypted member or an unsupported method, and ValueError for a corrupt offset.
_ARCHIVE_ERRORS: tuple[type[Exception], ...] = (tarfile.TarError, zipfile.BadZipFile, RuntimeError, ValueError)
_ARCHIVE_ERRORS += DECOMPRESSION_ERRORS
_CORRUPT_MESSAGE = "the archive is corrupt"


def is_archive(path: Path) -> bool:
    """Return whether `path` is a tar archive, a zip archive or a Foldcomp database."""
    return has_archive_suffix(path.name) or (not get_format_suffix(path.name) and is_foldcomp_database(path))


class Archive:
    """List and read the members of an archive.

    Args:
        path: The archive.
        content: The bytes of an archive that is itself a member of one. `path` then only names it.

    Attributes:
        names: The structure files and nested archives, in archive order, which is the fastest order for reading.
        omissions: The members that may hold a structure but are not in `names`.
        error: The reason why `names` is incomplete, or None.
    """

    def __init__(self, path: Path, content: bytes | None = None) -> None:
        self.path = path
        self.error: str | None = None
        self.omissions: list[Omission] = []
        self._members: dict[str, tuple[Any, int]] = {}
        self._zip_file: zipfile.ZipFile | None = None
        with wrap_errors(path, _CORRUPT_MESSAGE, *_ARCHIVE_ERRORS):
            self._file = path.open("rb") if content is None else io.BytesIO(content)
            self._stream: Any = self._file
            try:
                self._list_members()
            except BaseException:
                self.close()
                raise
        redundant_files = find_redundant_files(self._members)
        self.omissions += [Omission(kind, str(self.get_member_path(name))) for name, kind in redundant_files.items()]
        self.names = [name for name in self._members if name not in redundant_files]

    def read_member(self, name: str) -> bytes:
        """Return the content of the member `name`, as it is stored."""
        location, size = self._members[name]
        with wrap_errors(self.get_member_path(name), _CORRUPT_MESSAGE, *_ARCHIVE_ERRORS):
            check_file_size(size)
            content = self._read_bytes(location, size)
            if len(content) < size:
                raise InputError("the archive ends in the middle of this member")
            return content

    def get_member_path(self, name: str) -> Path:
        """Return the path that identifies the member `name` in messages and outputs."""
        return self.path / name.lstrip("/")

    def close(self) -> None:
        """Close the file."""
        self._stream.close()
        self._file.close()

    def _read_bytes(self, location: Any, size: int) -> bytes:
        if self._zip_file is not None:
            with self._zip_file.open(location) as member:
                return member.read(size + 1)  # Reaching the end verifies the checksum.
        self._stream.seek(location)
        return bytes(self._stream.read(size))

    def _add_member(self, name: str, location: Any, size: int) -> None:
        decision = classify_file(PurePosixPath(name).name, partial(self._read_prefix, location, size))
        if isinstance(decision, OmissionKind):
            self.omissions.append(Omission(decision, str(self.get_member_path(name))))
        elif decision:
            if name in self._members:
                # As in extraction, a member replaces an earlier one of the same name.
                self.omissions.append(Omission(OmissionKind.REPLACED_MEMBERS, str(self.get_member_path(name))))
            self._members[name] = location, size

    def _read_prefix(self, location: Any, size: int) -> bytes:
        # bzip2 produces no output before the end of a block, which can take 900 kB.
        return self._read_bytes(location, min(size, 16 * SNIFF_BYTES))

    def _list_members(self) -> None:
        if self.path.suffix.lower() == ".zip":
            self._zip_file = zipfile.ZipFile(self._file)
            for info in self._zip_file.infolist():
                if not info.is_dir():
                    self._add_member(info.filename, info, info.file_size)
        elif has_archive_suffix(self.path.name):
            tar_file = tarfile.open(fileobj=self._file)  # noqa: SIM115
            self._stream = tar_file.fileobj
            self._list_tar_members(tar_file)
            self._verify_tar_checksum()
        else:
            self._list_database_entries()

    def _list_tar_members(self, tar_file: Any) -> None:
        try:
            while member := tar_file.next():
                tar_file.members.clear()  # tarfile would keep a large record for each member.
                if member.isreg():
                    self._add_member(member.name, member.offset_data, member.size)
                elif member.islnk() and member.linkname in self._members:
                    self._members[member.name] = self._members[member.linkname]
                elif member.issym() and get_format_suffix(member.name):
                    self.omissions.append(Omission(OmissionKind.SYMBOLIC_LINKS, str(self.get_member_path(member.name))))
            # tarfile treats a truncated or corrupt header as the end, but a real end is a block of zeros.
            self._stream.seek(tar_file.offset)
            if self._stream.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
                raise EOFError("it has no end marker")
        except _ARCHIVE_ERRORS as error:
            self.error = f"the archive is truncated or corrupt after {len(self._members):,} files ({error})"

    def _verify_tar_checksum(self) -> None:
        """Read a compressed tar to its checksum at the end. If that is wrong, no member can be trusted."""
        try:
            while self._stream is not self._file and self._stream.read(1 << 20):
                pass
        except EOFError:
            self.error = self.error or "the archive is truncated, so its checksum cannot be verified"

    def _list_database_entries(self) -> None:
        """Read the `.index` (key, offset, size) and the optional `.lookup` (key, name) of a Foldcomp database."""
        names = {}
        lookup_path = Path(f"{self.path}.lookup")
        if lookup_path.is_file():
            with lookup_path.open(encoding="utf-8") as lines:
                names = dict(line.rstrip("\n").split("\t")[:2] for line in lines)
        with Path(f"{self.path}.index").open(encoding="utf-8") as lines:
            for line in lines:
                key, offset, size = line.split()
                name = names.get(key, key)
                self._members[f"{key}/{name}" if name in self._members else name] = int(offset), int(size)

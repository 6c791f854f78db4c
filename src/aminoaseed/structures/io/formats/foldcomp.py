"""Foldcomp's compressed structures (FCZ), which the optional `foldcomp` package decompresses."""

import struct
from importlib.util import find_spec

from aminoaseed.utils.errors import InputError

_MAGIC = b"FCMP"
# The counts of residues, anchors and side-chain torsions, and the length of the title.
_HEADER = struct.Struct("<4xH6xB3xI4xI48x")
_BYTES_PER_RESIDUE, _BYTES_PER_ANCHOR, _FIXED_BYTES = 9, 40, 21


def is_foldcomp(prefix: bytes) -> bool:
    """Return whether `prefix`, the start of a file, has Foldcomp's magic number."""
    return prefix.startswith(_MAGIC)


def decompress_foldcomp(content: bytes) -> bytes:
    """Convert one FCZ entry to PDB text."""
    if find_spec("foldcomp") is None:
        raise InputError("reading Foldcomp files requires an extra: pip install 'aminoaseed[foldcomp]'")
    import foldcomp

    _check_size(content)
    try:
        return str(foldcomp.decompress(content)[1]).encode()
    except (foldcomp.error, UnicodeError) as error:
        raise InputError(f"the Foldcomp entry is corrupt ({error})") from error


def _check_size(content: bytes) -> None:
    """Reject a truncated entry, on which `foldcomp.decompress` crashes the process or invents coordinates."""
    expected_size = _HEADER.size
    if len(content) >= _HEADER.size:
        residue_count, anchor_count, torsion_count, title_length = _HEADER.unpack_from(content)
        expected_size += _BYTES_PER_RESIDUE * residue_count + _BYTES_PER_ANCHOR * anchor_count
        expected_size += torsion_count + title_length + _FIXED_BYTES
    # An entry of a database may end with a NUL byte.
    if len(content) not in (expected_size, expected_size + 1):
        raise InputError(
            f"the Foldcomp entry is truncated or corrupt: it has {len(content):,} bytes instead of {expected_size:,}"
        )

"""PDB ids: the four-character form (`1abc`) and the wwPDB's extended form (`pdb_00001abc`)."""

import re
from typing import NamedTuple

_ENTRY = re.compile(r"pdb_(?P<extended>[a-z0-9]{8})|(?:pdb)?(?P<short>\d[a-z0-9]{3})", re.IGNORECASE | re.ASCII)
_CHAIN_SUFFIX = re.compile(r"[_.:]([A-Za-z0-9]{1,4})|([A-Za-z0-9]{1,2})")


class PdbId(NamedTuple):
    """Identify a PDB entry and, optionally, one of its chains.

    Attributes:
        entry: The lowercase id: four characters if the entry has such an id, otherwise the extended id.
        chain_id: The chain id that followed the entry id, in its original case, or "".
    """

    entry: str
    chain_id: str = ""

    @property
    def extended_entry(self) -> str:
        """The 12-character id, such as `pdb_00001abc`."""
        return self.entry if self.entry.startswith("pdb_") else f"pdb_0000{self.entry}"


def parse_pdb_id(text: str, allow_suffix: bool = False) -> PdbId | None:
    """Parse `1ABC`, `pdb1abc` or `pdb_00001abc`, with an optional chain id as in `1abc_A`, `1abc.A` or `1abcA`.

    Args:
        text: An id, or a file name without its format suffix.
        allow_suffix: Whether to ignore other text after the entry id, as in `1abc-assembly1`.

    Returns:
        The id, or None if `text` is not one.
    """
    entry_match = _ENTRY.match(text)
    if entry_match is None:
        return None
    entry = (entry_match["short"] or entry_match[0]).lower()
    entry = re.sub(r"^pdb_0000(?=\d)", "", entry)
    suffix = text[entry_match.end() :]
    if chain_match := _CHAIN_SUFFIX.fullmatch(suffix):
        return PdbId(entry, chain_match[1] or chain_match[2])
    return PdbId(entry) if allow_suffix or not suffix else None


def normalize_entry_name(name: str) -> str:
    """Return a key for comparing structure names: `name` in lowercase, with each spelling of a PDB entry id unified."""
    pdb_id = parse_pdb_id(name)
    return pdb_id.entry if pdb_id and not pdb_id.chain_id else name.lower()

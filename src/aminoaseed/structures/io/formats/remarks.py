"""Free text in the header of a written file, as REMARK 999 records or CIF comments."""

from collections.abc import Iterable
from urllib.parse import quote, unquote

from aminoaseed.structures.io.atoms import BLANK_IDS_REMARK, NOT_PLDDT_REMARK

PDB_PREFIX, CIF_PREFIX = "REMARK 999 ", "# "
_TEXT_WIDTH = 68
_CONTINUATION = "\\"
_UNESCAPED_CHARACTERS = " !\"#$&'()*+,/:;<=>?@[]^`{|}"


def format_remarks(remarks: Iterable[str], prefix: str) -> list[str]:
    """Return ASCII lines of at most 80 columns that start with `prefix`. Other characters are percent-encoded."""
    lines = []
    for remark in remarks:
        text = quote(remark, safe=_UNESCAPED_CHARACTERS, errors="surrogateescape")
        chunks = [text[start : start + _TEXT_WIDTH] for start in range(0, len(text), _TEXT_WIDTH)] or [""]
        lines += [f"{prefix}{chunk}{_CONTINUATION}" for chunk in chunks[:-1]]
        lines.append(f"{prefix}{chunks[-1]}")
    return lines


def parse_remarks(lines: Iterable[str]) -> list[str]:
    """Return the remarks at the start of `lines`, except for those that are addressed to the parsers."""
    remarks, pending_text = [], ""
    for line in lines:
        prefix = next((prefix for prefix in (PDB_PREFIX, CIF_PREFIX) if line.startswith(prefix)), None)
        if prefix is None:
            if line.startswith(("HEADER", "data_")):
                continue
            break
        pending_text += line.removeprefix(prefix)
        if pending_text.endswith(_CONTINUATION):
            pending_text = pending_text.removesuffix(_CONTINUATION)
        else:
            remarks.append(unquote(pending_text, errors="surrogateescape"))
            pending_text = ""
    return [remark for remark in remarks if not remark.startswith((BLANK_IDS_REMARK, NOT_PLDDT_REMARK))]

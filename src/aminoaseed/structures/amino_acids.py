"""Residue names and their one-letter codes."""

from functools import cache
from importlib.util import find_spec

THREE_LETTER = {
    "A": "ALA", "C": "CYS", "D": "ASP", "E": "GLU", "F": "PHE", "G": "GLY", "H": "HIS", "I": "ILE",
    "K": "LYS", "L": "LEU", "M": "MET", "N": "ASN", "P": "PRO", "Q": "GLN", "R": "ARG", "S": "SER",
    "T": "THR", "V": "VAL", "W": "TRP", "Y": "TYR", "U": "SEC", "O": "PYL", "B": "ASX", "Z": "GLX",
    "X": "UNK",
}  # fmt: skip
"""The residue name of each one-letter code."""

SOLVENT_NAMES = ("HOH", "DOD", "WAT", "SOL", "H2O", "TIP", "TIP3", "TIP4", "TP3", "SPC", "T3P", "T4P")

# Protonation and bonding states in Amber, CHARMM, GROMOS and OPLS.
_FORCE_FIELD_NAMES = {
    "C": "CYX CYM CYN CYS1 CYS2 CYSH",
    "D": "ASH AS4 ASPH ASPP",
    "E": "GLH GL4 GLUH GLUP",
    "H": "HID HIE HIP HSD HSE HSP HIS1 HISA HISB HISD HISE HISH HISP",
    "K": "LYN LSN LYP LYSH LYSN",
    "R": "ARN ARGN",
    "Y": "TYM",
}


def _build_unmodified_codes() -> dict[str, str]:
    codes = {name: code for code, name in THREE_LETTER.items()}
    for code, names in _FORCE_FIELD_NAMES.items():
        codes |= dict.fromkeys(names.split(), code)
    # Amber prefixes the names of terminal residues: NALA, CHIE.
    terminal_codes = {prefix + name: code for name, code in codes.items() if len(name) == 3 for prefix in "NC"}
    return codes | terminal_codes


UNMODIFIED_CODES = _build_unmodified_codes()
"""The one-letter code of each standard or force-field name of an unmodified amino acid."""


@cache
def get_one_letter_code(residue_name: str) -> str | None:
    """Return the one-letter code of an amino acid or of its parent (M for MSE), or None for any other residue."""
    if residue_name in UNMODIFIED_CODES:
        return UNMODIFIED_CODES[residue_name]
    if residue_name == "MSE":
        return "M"
    if len(residue_name) == 4 and residue_name[3].isdigit():
        # Force fields number the protonation states of a modified residue: SEP1.
        return get_one_letter_code(residue_name[:3])
    if find_spec("gemmi"):
        import gemmi

        residue = gemmi.find_tabulated_residue(residue_name)
        if residue is not None and residue.found():
            code = residue.one_letter_code.strip().upper() or "X"
            return code if residue.is_amino_acid() else None
    return _query_component_dictionary(residue_name)


def _query_component_dictionary(residue_name: str) -> str | None:
    """Search the full Chemical Component Dictionary, which takes half a second to load."""
    from biotite.structure import info

    if residue_name not in info.amino_acid_names():
        return None
    code = info.one_letter_code(residue_name) or ""
    return code if len(code) == 1 and code.isalpha() else "X"

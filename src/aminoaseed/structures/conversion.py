"""Conversion of biotite's `AtomArray` and `AtomArrayStack` to chains. This module does not import biotite."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from aminoaseed.structures.chain import Chain
from aminoaseed.structures.io.building.chains import build_chains, describe_missing_protein
from aminoaseed.structures.io.formats.atom_array import parse_atom_array
from aminoaseed.structures.io.omissions import OmissionSummary
from aminoaseed.utils.errors import InputError


def convert_to_chains(source: Any) -> list[Chain]:
    """Convert `source` to a list of chains.

    Args:
        source: A `Chain`, a biotite `AtomArray` or `AtomArrayStack`, or an iterable of these.

    Returns:
        The chains in order. An atom array gives the protein chains that a file of the same atoms would give.
    """
    if isinstance(source, Chain):
        return [source]
    if hasattr(source, "get_annotation_categories"):
        return _convert_atom_array(source)
    if isinstance(source, (str, bytes, np.ndarray)) or not isinstance(source, Iterable):
        raise InputError(
            f"expected a Chain or a biotite AtomArray, not {type(source).__name__}; open files with read_chains"
        )
    return [chain for item in source for chain in convert_to_chains(item)]


def _convert_atom_array(array: Any) -> list[Chain]:
    chains, summary = [], OmissionSummary()
    for model in parse_atom_array(array):
        model_chains, omissions = build_chains(model)
        chains += model_chains
        summary.add(omissions)
    if not chains:
        raise InputError(f"the AtomArray {describe_missing_protein(summary)}")
    summary.warn()
    return chains

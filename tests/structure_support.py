"""Inputs for the tests of `aminoaseed.structures`, built without the package's own writers."""

import gzip
import io
import tarfile
import warnings
import zipfile
from functools import cache

import numpy as np
from biotite.structure.io import pdb

from aminoaseed import Chain, read_chains
from aminoaseed.structures.examples import example_files

SAMPLE_PATH = example_files()[0]


@cache
def load_sample_chain():
    """Return an unbroken chain of about 100 residues, numbered from 1, with the id A."""
    (chain,) = read_chains(SAMPLE_PATH)
    return Chain(chain.sequence, chain.coords)


def read_with_biotite(path=SAMPLE_PATH):
    with gzip.open(path, "rt") as file:
        return pdb.PDBFile.read(file).get_structure(model=1, extra_fields=["b_factor"])


def translate(chain, offset=(40, 50, 60), number_offset=0):
    return chain.replace(coords=chain.coords + np.array(offset), residue_numbers=chain.residue_numbers + number_offset)


def format_records(chain, record="ATOM", altloc="", segment="", b_factors=10.0, **changes):
    """Return four PDB records for each residue. `b_factors` broadcasts to `[len(chain), 4]`."""
    chain = chain.replace(check_geometry=False, **changes)
    b_factors = np.broadcast_to(b_factors, (len(chain), 4))
    lines = []
    for index, (number, code) in enumerate(chain.residue_ids()):
        name = chain.residue_names[index]
        labels = f"{name}{chain.chain_id}" if len(chain.chain_id) == 2 else f"{name:<4}{chain.chain_id:1}"
        for atom, (x, y, z), b_factor in zip(("N", "CA", "C", "O"), chain.coords[index], b_factors[index], strict=True):
            lines.append(
                f"{record:<6}    1  {atom:<3}{altloc:1}{labels}{number:>4}{code:1}   "
                f"{x:8.3f}{y:8.3f}{z:8.3f}  1.00{b_factor:6.2f}      {segment:<4} {atom[0]}"
            )
    return lines


def write_records(path, *parts):
    """Write the lists of lines in `parts` to `path`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{line}\n" for part in parts for line in part))
    return path


def read_with_warnings(path, **options):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        chains = read_chains(path, **options)
    return chains, [str(warning.message) for warning in caught]


def assert_chains_match(actual_chains, *expected_chains):
    assert [(chain.chain_id, chain.sequence) for chain in actual_chains] == [
        (chain.chain_id, chain.sequence) for chain in expected_chains
    ]
    for actual, expected in zip(actual_chains, expected_chains, strict=True):
        assert actual.residue_ids() == expected.residue_ids()
        np.testing.assert_allclose(actual.coords, expected.coords, atol=1e-3)


def wrap_coords(coords, box, by_residue):
    """Move each atom, or each residue by its CA, into the cell whose vectors are the rows of `box`."""
    reference = coords[:, 1:2] if by_residue else coords
    return coords - np.floor(reference @ np.linalg.inv(box)) @ box


def write_archive(path, members):
    """Write the `{name: bytes}` in `members` as the zip or tar archive that the suffix of `path` names."""
    if path.suffix.lower() == ".zip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, content in members.items():
                archive.writestr(name, content)
        return path
    mode = {".tar": "w", ".tgz": "w:gz"}.get(path.suffix, f"w:{path.suffix[1:]}")
    with tarfile.open(path, mode) as archive:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return path


def build_members(count):
    """Return `{name: bytes}` for `count` short PDB files. File `index` has `5 + index % 20` residues."""
    chain = load_sample_chain()
    return {f"s{index}.pdb": "\n".join(format_records(chain[: 5 + index % 20])).encode() for index in range(count)}

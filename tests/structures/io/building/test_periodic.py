import numpy as np
import pytest
from biotite.structure import vectors_from_unitcell
from structure_support import assert_chains_match, format_records, wrap_coords

from aminoaseed import InputError
from aminoaseed.structures.io.omissions import OmissionKind


def format_cryst1(length, angles=(90, 90, 90)):
    return ["CRYST1" + f"{length:9.3f}" * 3 + "".join(f"{angle:7.2f}" for angle in angles) + " P 1           1"]


def center_coords(chain):
    return chain.coords - chain.coords[:, 1].mean(axis=0)


@pytest.mark.parametrize("by_residue", [True, False])
@pytest.mark.parametrize("angles", [(90, 90, 90), (60, 60, 90), (70.53, 109.47, 70.53)])
@pytest.mark.parametrize("gap_length", [0, 5])
def test_wrapped_chain_is_restored_at_its_centroid(read_records, chain, by_residue, angles, gap_length):
    chain = chain[np.r_[:40, 40 + gap_length : len(chain)]]
    wrapped = wrap_coords(center_coords(chain), vectors_from_unitcell(65, 65, 65, *np.radians(angles)), by_residue)
    structure = read_records(format_cryst1(65, angles), format_records(chain, coords=wrapped))
    np.testing.assert_allclose(structure.chains[0].coords, center_coords(chain) + wrapped[:, 1].mean(axis=0), atol=0.01)
    assert [omission.kind for omission in structure.omissions] == [OmissionKind.UNWRAPPED_CHAINS]


def test_each_model_uses_its_own_cell(read_records, chain):
    parts = []
    for length in (60, 64):
        wrapped = wrap_coords(center_coords(chain), np.eye(3) * length, by_residue=True)
        parts += [format_cryst1(length), ["MODEL"], format_records(chain, coords=wrapped), ["ENDMDL"]]
    results = read_records(*parts, models="all").chains
    np.testing.assert_allclose([center_coords(result) for result in results], [center_coords(chain)] * 2, atol=0.01)


@pytest.mark.parametrize("header", [[], format_cryst1(1), format_cryst1(75)], ids=["absent", "void", "wrong"])
@pytest.mark.parametrize("by_residue", [True, False])
def test_wrapped_chain_without_its_cell_is_rejected(read_records, chain, header, by_residue):
    wrapped = wrap_coords(center_coords(chain), np.eye(3) * 60, by_residue)
    with pytest.raises(InputError, match=r"x\.pdb: chain 'A'.*periodic box"):
        read_records(header, format_records(chain, coords=wrapped))


def test_gap_longer_than_half_a_crystal_cell_is_unchanged(read_records, chain):
    expected = chain[np.r_[:20, 50 : len(chain)]]
    assert_chains_match(read_records(format_cryst1(18), format_records(expected)).chains, expected)

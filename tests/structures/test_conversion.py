import biotite.structure as struc
import numpy as np
import pytest
from structure_support import SAMPLE_PATH, assert_chains_match, read_with_biotite

from aminoaseed import InputError, read_chains
from aminoaseed.structures.conversion import convert_to_chains


def test_atom_array_gives_the_chains_of_its_file():
    chains, expected = convert_to_chains(read_with_biotite()), read_chains(SAMPLE_PATH)
    assert [chain.digest for chain in chains] == [chain.digest for chain in expected]


def test_stacks_and_chains_can_be_mixed(chain):
    atoms = read_with_biotite()
    chains = convert_to_chains(item for item in [chain, struc.stack([atoms, struc.translate(atoms, [1, 2, 3])])])
    assert_chains_match(chains[:1], chain)
    assert [chain.model for chain in chains[1:]] == [1, 2]
    np.testing.assert_allclose(chains[2].coords, chains[1].coords + np.array([1, 2, 3]), atol=1e-4)


def test_unusable_inputs_name_the_cause():
    atoms = read_with_biotite()
    with pytest.raises(InputError, match="CA-only"):
        convert_to_chains(atoms[atoms.atom_name == "CA"])
    with pytest.raises(InputError, match="no protein"):
        convert_to_chains(atoms[:0])
    with pytest.raises(InputError, match="read_chains"):
        convert_to_chains("1abc.pdb")

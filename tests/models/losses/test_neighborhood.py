import numpy as np
import torch
from support import read_sample_chains

from aminoaseed import Chain
from aminoaseed.models.batch import encode_amino_acids, pack_chains
from aminoaseed.models.losses.neighborhood import compute_neighborhood_targets


def compute_targets(*chains):
    return compute_neighborhood_targets(pack_chains(chains))


def test_targets_do_not_depend_on_a_distant_domain_or_on_the_batch():
    chain = read_sample_chains()[0][:60]
    distant_coords = np.concatenate([chain.coords, chain.coords + 200])
    two_domains = Chain(2 * chain.sequence, distant_coords)
    expected_composition, expected = compute_targets(chain)
    composition, actual = compute_targets(two_domains, read_sample_chains()[1])
    torch.testing.assert_close(composition[:60], expected_composition, atol=1e-3, rtol=0)
    for name, values in expected.items():
        torch.testing.assert_close(actual[name][:60], values, atol=0.01, rtol=0)


def test_composition_excludes_the_residue_itself():
    chain = read_sample_chains()[0][:40].replace(sequence="A" * 20 + "W" + "A" * 19)
    composition, _ = compute_targets(chain)
    (tryptophan,) = encode_amino_acids("W")
    torch.testing.assert_close(composition.sum(1), torch.ones(40))
    assert composition[20, tryptophan] == 0
    assert composition[21, tryptophan] > 0.01


def test_terminus_targets_mark_ends_and_breaks():
    chain = read_sample_chains()[0][[*range(10), *range(15, 25)]]
    _, targets = compute_targets(chain)
    assert targets["termini"][:, 0].nonzero().flatten().tolist() == [0, 9, 10, 19]

import numpy as np

from aminoaseed.search.kernels.targets import concatenate_targets, pack_targets


def pack_chain(ca, letter):
    return pack_targets([letter * len(ca)], [np.zeros((len(ca), 2), int)], [ca.astype(np.float32)])


def test_rounding_errors_do_not_accumulate_along_a_chain():
    steps = np.random.default_rng(0).normal(size=(5000, 3))
    ca = 900 + (3.8 * steps / np.linalg.norm(steps, axis=1, keepdims=True)).cumsum(0)
    targets = concatenate_targets([pack_chain(ca[:7], "A"), pack_chain(ca, "W")])
    assert targets.get_sequence(1) == "W" * 5000
    assert np.abs(targets.get_ca(1).T - ca).max() < 0.005


def test_a_break_affects_only_the_atom_after_it():
    ca = np.outer(np.arange(12), [3.8, 0, 0])
    ca[4:] += [0, 25.3, 0]
    ca[8:] -= [0, 0, 201.7]
    errors = np.abs(pack_chain(ca, "G").get_ca(0).T - ca).max(1)
    assert errors[4] < 0.04
    assert errors[8] < 0.3
    assert np.delete(errors, [4, 8]).max() < 0.005

import numpy as np
import pytest
from structure_support import wrap_coords
from support import read_sample_chains

from aminoaseed import Chain, InputError
from aminoaseed.structures import chain as chain_module


def test_defaults_follow_the_sequence(chain):
    result = Chain("acd", chain.coords[:3, :3])
    assert result.residue_names.tolist() == ["ALA", "CYS", "ASP"]
    assert result.residue_ids() == [(1, ""), (2, ""), (3, "")]
    assert np.isnan(result.coords[:, 3]).all()


def test_invalid_arrays_are_rejected(chain, monkeypatch):
    coords = chain.coords[:3].copy()
    with pytest.raises(InputError, match="shape"):
        Chain("AC", coords)
    coords[1, 2] = np.nan
    with pytest.raises(InputError, match="position 1"):
        Chain("ACD", coords)
    monkeypatch.setattr(chain_module, "MAX_RESIDUES", 2)
    with pytest.raises(InputError, match="the limit is 2"):
        Chain("ACD", chain.coords[:3])


def test_slicing_keeps_metadata_and_digest_ignores_it(chain):
    renamed = chain.replace(name="other", model=7)
    assert (renamed[3:6].model, renamed[3:6].sequence) == (7, chain.sequence[3:6])
    assert renamed.digest == chain.digest != chain.replace(coords=chain.coords + 1).digest


@pytest.mark.parametrize(("scale", "cause"), [(0.1, "in nm"), (100, "not in Å"), (1.8897, "not in Å")])
def test_other_units_are_rejected(chain, scale, cause):
    with pytest.raises(InputError, match=cause):
        Chain(chain.sequence, chain.coords * scale)


@pytest.mark.parametrize("offset", [0, 12.5])
def test_zero_padding_is_rejected_even_after_a_translation(chain, offset):
    padded = np.concatenate([chain.coords, np.zeros((5, 4, 3))]) + offset
    with pytest.raises(InputError, match=f"position {len(chain)}.*zero padding"):
        Chain(chain.sequence + "X" * 5, padded)


def test_zeros_in_place_of_oxygens_are_rejected(chain):
    with pytest.raises(InputError, match="use NaN for a missing O"):
        chain.replace(coords=chain.coords * np.array([1, 1, 1, 0])[:, None])


@pytest.mark.parametrize("by_residue", [True, False])
@pytest.mark.parametrize("box", [np.eye(3) * 60, np.array([[60, 0, 0], [0, 60, 0], [30, 30, 42.4]])])
def test_periodic_wrapping_is_rejected(chain, box, by_residue):
    centered = chain.coords - chain.coords[:, 1].mean(axis=0) + (box[0] + box[1]) / 2
    with pytest.raises(InputError, match="periodic box"):
        Chain(chain.sequence, wrap_coords(centered, box, by_residue))


def test_real_breaks_pass_with_default_numbers(chain):
    random = np.random.default_rng(0)
    for _ in range(100):
        start, stop = np.sort(random.choice(np.arange(5, len(chain) - 5), 2, replace=False))
        remainder = chain[np.r_[:start, stop : len(chain)]]
        assert len(Chain(remainder.sequence, remainder.coords)) == len(chain) - (stop - start)


@pytest.mark.parametrize(("signal", "noise"), [(1, 0.3), (1, 3), (0, 0.05), (0, 30)])
def test_poor_decoder_outputs_pass(chain, signal, noise):
    coords = signal * chain.coords + np.random.default_rng(0).normal(scale=noise, size=chain.coords.shape)
    assert len(Chain(chain.sequence, coords)) == len(chain)


def test_geometry_check_can_be_disabled():
    assert len(Chain("AA", np.zeros((2, 4, 3)), check_geometry=False)[:1].replace(name="x")) == 1


@pytest.mark.parametrize(
    "box_vector",
    [(35, 60.62, 0), (-35, -35, -49.5), (23.33, 66, 0), (-23.33, 33, 57.15)],
    ids=["hexagonal", "dodecahedral", "octahedral b", "octahedral c"],
)
def test_chain_wrapped_once_across_an_oblique_box_is_rejected(box_vector):
    chain = read_sample_chains()[0]
    coords = chain.coords.copy()
    coords[40:] += box_vector
    with pytest.raises(InputError, match="wrapped across a periodic box"):
        chain.replace(coords=coords)

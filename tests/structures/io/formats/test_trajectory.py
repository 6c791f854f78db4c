import biotite.structure as struc
import numpy as np
import pytest
from biotite.structure.io import save_structure
from structure_support import SAMPLE_PATH, read_with_biotite, read_with_warnings

from aminoaseed import InputError, read_chains
from aminoaseed.structures.io import streaming
from aminoaseed.structures.io.options import ReadOptions

FRAME_COUNT = 5


@pytest.fixture
def frames():
    """Return a water, then the sample chain, which moves by 1 Å in each frame."""
    protein = read_with_biotite()
    protein.res_id += 20  # GRO files have no negative numbers.
    water = struc.array([struc.Atom([0, 0, 0], res_name="HOH", atom_name="O", element="O", res_id=1, hetero=True)])
    stack = struc.stack([water + struc.translate(protein, [index] * 3) for index in range(FRAME_COUNT)])
    stack.box = np.tile(np.eye(3) * 70, (FRAME_COUNT, 1, 1))
    return stack


@pytest.mark.parametrize(("name", "topology_name"), [("x.xtc", "t.gro"), ("x.dcd", "t.pdb"), ("x.trr", "t.cif")])
def test_frames_are_models(tmp_path, frames, name, topology_name):
    path, topology = tmp_path / name, tmp_path / topology_name
    save_structure(path, frames)
    save_structure(topology, frames[0])
    chains = read_chains(path, models="all", topology=topology)
    assert [(chain.name, chain.model) for chain in chains] == [("x", number + 1) for number in range(FRAME_COUNT)]
    (expected,) = read_chains(SAMPLE_PATH)
    for index, chain in enumerate(chains):
        assert chain.sequence == expected.sequence
        np.testing.assert_allclose(chain.coords, expected.coords + index, atol=0.01)
    (_,), (message,) = read_with_warnings(path, topology=topology)
    assert "Skipped 4 model(s)" in message


def test_wrapped_frames_are_streamed_unwrapped(tmp_path, frames, monkeypatch):
    save_structure(tmp_path / "t.pdb", frames[0])
    frames.coord = (frames.coord - frames.coord.mean(axis=(0, 1))) % 70
    save_structure(tmp_path / "x.xtc", frames)
    monkeypatch.setattr(streaming, "_ATOMS_PER_TRAJECTORY_JOB", frames.array_length() + 1)
    options = ReadOptions(models="all", topology=tmp_path / "t.pdb")
    structures = list(streaming.read_structures([tmp_path / "x.xtc"], {}, options=options))
    assert [structure.input_fraction for structure in structures] == pytest.approx([0.4, 0.8, 1.0])
    ca = np.array([chain.coords[:, 1] for structure in structures for chain in structure.chains])
    assert len(ca) == FRAME_COUNT
    assert np.linalg.norm(np.diff(ca, axis=1), axis=2).max() < 4.2


@pytest.mark.parametrize("name", ["x.xtc", "x.dcd"])
def test_unusable_trajectories_name_the_cause(tmp_path, frames, name):
    path, topology = tmp_path / name, tmp_path / "t.pdb"
    save_structure(path, frames)
    save_structure(topology, frames[0])
    with pytest.raises(InputError, match="needs a topology"):
        read_chains(path)
    with pytest.raises(InputError, match=f"has {frames.array_length()} atoms, but the topology has"):
        read_chains(path, topology=SAMPLE_PATH)
    for content in (path.read_bytes()[:-500], b"not a trajectory" * 20):
        path.write_bytes(content)
        with pytest.raises(InputError, match="corrupt"):
            read_chains(path, models="all", topology=topology)

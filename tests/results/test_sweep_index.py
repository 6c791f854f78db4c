import pytest

from aminoaseed import InputError
from aminoaseed.results.sweep_index import SweepIndex, read_sweep_index, write_sweep_index


def test_index_round_trips(tmp_path):
    index = SweepIndex("study", "fit", {"name": "validation/loss"}, {"trial-1": {"seed": 1}})
    write_sweep_index(tmp_path, index)
    assert read_sweep_index(tmp_path) == index


@pytest.mark.parametrize("name", ["..", ".", "../other", "/tmp"])
def test_trial_outside_sweep_is_rejected(name, tmp_path):
    write_sweep_index(tmp_path, SweepIndex("study", "fit", None, {name: {}}))
    with pytest.raises(InputError, match="not a subdirectory"):
        read_sweep_index(tmp_path)

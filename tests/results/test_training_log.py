import pytest

from aminoaseed import InputError
from aminoaseed.results.training_log import read_training_log


def test_nan_is_distinguished_from_empty_cell_and_incomplete_line_is_skipped(tmp_path):
    (tmp_path / "metrics.csv").write_text("step,a,b,unused\n1,nan,,\n2,3,4,\n3,nan,,\n4,inf,,\n5,1,1")
    curves = read_training_log(tmp_path / "metrics.csv")
    assert curves.keys() == {"a", "b"}
    assert curves["a"].steps.tolist() == [1, 2, 3, 4]
    assert curves["a"].find_divergence_step() == 3
    assert curves["b"].values.tolist() == [4]
    assert curves["b"].find_divergence_step() is None


@pytest.mark.parametrize("text", ["step,a\n1,text\n2,3\n", "epoch,a\n1,2\n", "step,a,a\n1,2,3\n"])
def test_corrupt_log_is_rejected(text, tmp_path):
    (tmp_path / "metrics.csv").write_text(text)
    with pytest.raises(InputError, match=r"metrics\.csv"):
        read_training_log(tmp_path / "metrics.csv")

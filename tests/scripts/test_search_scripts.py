import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
from support import list_sample_files, read_csv, read_sample_chains

from aminoaseed.data.aligned_pairs import parse_cigar
from aminoaseed.search.calibration import QueryStatistics, compute_log_features
from aminoaseed.structures.superposition import compute_superposed_rmsd

SCRIPTS = Path(__file__).parents[2] / "scripts"


def test_fitted_p_values_are_calibrated_on_new_pairs():
    script = runpy.run_path(str(SCRIPTS / "calibrate_search.py"))
    random = np.random.default_rng(0)

    def draw_pairs(query_length, is_related):
        """Return a measurement that grows with both lengths and with relatedness, and the target lengths."""
        lengths = random.integers(50, 400, len(is_related))
        signal = random.gumbel(10, 1, len(lengths)) + 5 * is_related
        return (signal * ((lengths + 20) * (query_length + 20)) ** 0.3 - 5)[:, None], lengths

    is_related = np.arange(1000) < 20
    features = []
    for query_length in random.integers(50, 400, 100):
        measurements, lengths = draw_pairs(query_length, is_related)
        features.append(compute_log_features(measurements, QueryStatistics(query_length, 1), lengths))
    is_related = np.tile(is_related, (100, 1))
    candidates = script["Candidates"](None, None, is_related / 20, ~is_related, (~is_related).sum(1))
    model = script["fit_score_model"](np.array(features), candidates, (1e-1, 1e-2, 1e-3))
    for query_length in (60, 390):
        measurements, lengths = draw_pairs(query_length, np.zeros(100_000, bool))
        _, p_values = model.score_pairs(measurements, QueryStatistics(query_length, 1), lengths)
        assert np.mean(p_values < 3e-3) == pytest.approx(3e-3, rel=0.4)


@pytest.mark.slow
def test_aligned_pairs_superpose_and_exclude_test_rows(tmp_path, monkeypatch):
    rows = zip((0, -1, -2, -3), ("a", "b", "b", "b"), ("train", "train", "train", "test"), strict=True)
    lines = [f"{list_sample_files()[index]},{label},{split}" for index, label, split in rows]
    (tmp_path / "labels.csv").write_text("\n".join(["structure,label,split", *lines]))
    monkeypatch.setattr(sys, "argv", ["align", str(tmp_path / "labels.csv"), "-o", str(tmp_path / "pairs.csv")])
    runpy.run_path(str(SCRIPTS / "align_search_pairs.py"), run_name="__main__")
    (row,) = read_csv(tmp_path / "pairs.csv")
    first, second = read_sample_chains()[-1], read_sample_chains()[-2]
    assert (row["first"], row["second"]) == (first.label, second.label)
    pairs = parse_cigar(row["cigar"])
    assert len(pairs) > 150
    assert compute_superposed_rmsd(first.coords[pairs[:, 0], 1], second.coords[pairs[:, 1], 1]) < 2

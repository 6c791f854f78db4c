"""The figures of a real benchmark, against its scores and against the suite."""

import numpy as np
import pytest
from report.report_support import ParsedPage
from scipy.spatial.distance import pdist
from support import read_csv

from aminoaseed import write_report
from aminoaseed.data.tasks.suite import read_set


@pytest.fixture(scope="module")
def page(results, tmp_path_factory):
    path = tmp_path_factory.mktemp("figures") / "report.html"
    write_report(results, path)
    return ParsedPage(path.read_text(encoding="utf-8"))


@pytest.fixture(scope="module")
def scores(results):
    rows = [row for row in read_csv(results / "results.csv") if row["tokenizer"] == "trained"]
    return {(row["task"], row["metric"], row["representation"]): float(row["value"] or "nan") for row in rows}


@pytest.fixture(scope="module")
def held_out_chains(suite):
    return read_set(suite / "sets/held_out")


def test_sensitivity_points_give_reported_correlation(page, scores):
    trace = page.get_traces("sensitivity", "trained")["trained"]
    expected = scores["same_protein", "pearson", "auto"]
    assert np.corrcoef(trace["x"], trace["y"])[0, 1] == pytest.approx(expected, abs=1e-3)


def test_codebook_figures_match_token_counts(page, tokenizer, held_out_chains):
    tokens = np.concatenate([encoding.tokens for encoding in tokenizer.encode(held_out_chains)])
    used_codes, counts = np.unique(tokens, return_counts=True)
    trace = page.get_traces("code-use")[f"trained: {len(counts)} of 32"]
    assert trace["y"] == pytest.approx(100 * np.sort(counts)[::-1] / counts.sum(), rel=1e-4)
    assert sum(page.get_traces("cosines")["trained"]["y"]) == pytest.approx(100, abs=0.1)
    traces = page.get_traces("tsne-codes", "trained")
    assert traces[None]["customdata"] == used_codes.tolist()
    assert len(traces["never used"]["x"]) == 32 - len(used_codes)


def test_probe_input_figures_match_ablation_scores(page, scores):
    default, masked, continuous = (
        100 * scores["b_factor", "spearman", representation]
        for representation in ("auto", "auto+mask0.5", "continuous")
    )
    trace = page.get_traces("noise")["trained"]
    assert trace["x"] == [0, 50]
    assert trace["y"] == pytest.approx([default, masked])
    assert page.get_traces("representations")["continuous"]["x"] == pytest.approx([continuous])


def test_token_figure_shows_chain_of_suite(page, tokenizer, held_out_chains):
    view_index = page.labels["structure-tokens"].index("trained")
    _, markers = page.figures["structure-tokens"][view_index]["data"]
    points = np.transpose([markers[axis] for axis in "xyz"])
    chain = next(chain for chain in held_out_chains if f"{chain.label} of held_out" in page.text)
    assert pdist(points) == pytest.approx(pdist(chain.coords[:, 1]), abs=0.3)
    (encoding,) = tokenizer.encode([chain])
    assert [int(label.rpartition(" ")[2]) for label in markers["hovertext"]] == encoding.tokens.tolist()


def test_all_3d_panels_list_same_tokenizers(page):
    expected = page.labels["structure-tokens"]
    assert expected[:2] == ["trained", "3di"]
    for name in ("reconstruction", "conformers", "fragments"):
        assert page.labels[f"structure-{name}"] == expected
    assert "3di has no such figure, which needs a decoder." in page.text

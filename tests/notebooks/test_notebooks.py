import re
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

NOTEBOOK_DIRECTORY = Path(__file__).parents[2] / "notebooks"
EXPECTED_OUTPUTS = {
    "tokenize_and_rebuild": r"RMSD over N, CA and C: 0\.[1-7]\d Å",
    "probe_your_labels": r"Predicted \d{3} residues",
    "explore_a_codebook": r"use [\d,]+ of 2,048 codes",
    "sample_structures": r"Held-out bits per residue: \d\.\d of 12",
}


@pytest.mark.slow
@pytest.mark.parametrize("path", sorted(NOTEBOOK_DIRECTORY.glob("*.ipynb")), ids=lambda path: path.stem)
def test_notebook_prints_its_result_and_ends_with_a_figure(path, tmp_path, monkeypatch):
    for name in ("XDG_CACHE_HOME", "IPYTHONDIR"):
        monkeypatch.setenv(name, str(tmp_path))
    client = NotebookClient(nbformat.read(path, 4), timeout=200, resources={"metadata": {"path": tmp_path}})
    outputs = [output for cell in client.execute().cells for output in cell.get("outputs", ())]
    assert re.search(EXPECTED_OUTPUTS[path.stem], "".join(output.get("text", "") for output in outputs))
    assert "application/vnd.plotly.v1+json" in outputs[-1]["data"]

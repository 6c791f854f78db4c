from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt
from report.report_support import HOSTILE_NAME, write_results

from aminoaseed import write_report

SPECIAL_NAME = r"[a](b) | *c* `d` \input{e} 50% $f_g^h$ ~#"


@pytest.fixture
def scores(tmp_path):
    values = {"position": 0.5, SPECIAL_NAME: 0.8, HOSTILE_NAME: 0.78, "last": 0.02}
    tests = {(HOSTILE_NAME, SPECIAL_NAME): (-0.05, 0.01), (SPECIAL_NAME, "position"): (0.2, 0.4)}
    return write_results(tmp_path / "results", values, tests)


def test_markdown_renders_names_as_text_and_ties_as_bold(scores, tmp_path):
    write_report(scores, tmp_path / "table.md")
    html = MarkdownIt().enable(["table", "strikethrough"]).render((tmp_path / "table.md").read_text(encoding="utf-8"))
    heading, *rows = ElementTree.fromstring(f"<body>{html}</body>").iter("tr")
    assert heading[1].text == "Sites; binding; AUROC, %; higher is better"
    assert [row[0].text for row in rows] == [SPECIAL_NAME, HOSTILE_NAME, "position (control)", "last"]
    assert [row[1].findtext("strong") for row in rows] == ["80.0", "78.0", None, None]
    assert rows[2][1].text == "50.0 (45.0 to 55.0)"


def test_latex_escapes_every_special_character(scores, tmp_path):
    write_report(scores, tmp_path / "table.tex")
    lines = (tmp_path / "table.tex").read_text(encoding="utf-8").splitlines()
    first_row, _, _, last_row = lines[lines.index(r"\midrule") + 1 : lines.index(r"\bottomrule")]
    assert first_row == (
        r"{[}a{]}(b) \textbar{} {*}c{*} `d` \textbackslash{}input\{e\} 50\% \$f\_g\textasciicircum{}h\$ "
        r"\textasciitilde{}\# & \textbf{80.0} (75.0 to 85.0) \\"
    )
    assert last_row == r"last & 2.0 ($-$3.0 to 7.0) \\"

"""Writers of small report inputs with chosen values, and a parser of the page."""

import json
from collections import defaultdict
from html.parser import HTMLParser

import yaml
from support import write_lines

from aminoaseed.results.summary import write_summary
from aminoaseed.utils.tables import write_table

HOSTILE_NAME = '@SUM(1)<b>x</b></script><img src onerror="alert(1)">&amp;'
"""A formula to a spreadsheet, and markup to a browser and to Plotly."""


def write_results(directory, values, tests=None, **columns):
    """Write a results directory with one task of the type `sites`, unless `columns` overrides that.

    `values` has each tokenizer's score. `tests` has the interval of the difference of each pair that is tested.
    """
    shared = {"protocol": "default", "perspective": "effectiveness", "task": "binding", "split": "test"}
    shared |= {"metric": "auroc", "representation": "auto", "chains": 10, "residues": 900, "coverage": 1}
    shared |= {"task_id": "aaaaaaaa", "format_version": 1, **columns}
    scores = [
        shared | {"tokenizer": name, "tokenizer_id": name, "value": value, "low": value - 0.05, "high": value + 0.05}
        for name, value in values.items()
    ]
    differences = []
    for (name, other), (low, high) in (tests or {}).items():
        pair = {"tokenizer": name, "other": other, "other_representation": shared["representation"]}
        test = {"value": values[name] - values[other], "low": low, "high": high, "real": low > 0 or high < 0}
        differences.append(shared | pair | test)
    tables = {"results.csv": scores, "differences.csv": differences}
    if shared["perspective"] == "effectiveness":
        mean = {"task": "sites", "split": "mean", "mean_of": shared["task"]}
        tables["summary.csv"] = [row | mean for row in scores]
        tables["differences.csv"] = [row | mean for row in differences] + differences
    for file_name, rows in tables.items():
        if rows:
            write_table(directory / file_name, list(rows[0]), rows)
    return directory


def write_run(directory, losses=(3, 2), is_finished=True, **settings):
    """Write a run that logs `losses` at steps 10, 20 and so on, with a validation loss that is larger by 1."""
    write_lines(directory / "config.yaml", [yaml.safe_dump({"trainer": {"max_steps": 100}, **settings})])
    rows = [f"{10 * index},{loss},\n{10 * index},,{loss + 1}" for index, loss in enumerate(losses, start=1)]
    write_lines(directory / "metrics.csv", ["step,train/loss,validation/loss", *rows])
    if is_finished:
        (directory / "export").mkdir()
    return directory


def write_sweep(directory, trials, metric_name="validation/loss"):
    """Write a sweep. Each of `trials` is its values and, if it has finished, its metrics."""
    records = [{"folder": f"trial-{index}", "values": values} for index, (values, _) in enumerate(trials)]
    metric = {"name": metric_name, "goal": "minimize"}
    content = {"format_version": 1, "name": "study", "command": "fit", "metric": metric, "trials": records}
    write_lines(directory / "sweep.json", [json.dumps(content)])
    for index, (_, metrics) in enumerate(trials):
        if metrics:
            write_summary(directory / f"trial-{index}", metrics)
    return directory


class ParsedPage(HTMLParser):
    """Collect the findings, and each panel's menu labels, figures and tables by view index."""

    def __init__(self, text):
        super().__init__()
        self.text = text
        self.findings = []
        self.labels = defaultdict(list)
        self.figures = {}
        self.tables = {}
        self._panel_id = None
        self._context = None
        self.feed(text)

    def handle_starttag(self, tag, attribute_pairs):
        attributes = dict(attribute_pairs)
        css_class = attributes.get("class")
        if tag == "article":
            self._panel_id, self._view_index = attributes["id"], -1
        elif tag == "li" and self._panel_id is None:
            self.findings.append("")
            self._context = "finding"
        elif tag == "option":
            self.labels[self._panel_id].append(attributes["value"])
        elif css_class == "view":
            self._view_index += 1
        elif css_class == "figure":
            self._context = "figure"
        elif tag == "table":
            self._rows = self.tables.setdefault(self._panel_id, {})[self._view_index] = []
        elif tag == "tr":
            self._rows.append([])
        elif tag == "th":
            self._rows[-1].append(attributes.get("data-name"))
        elif tag == "td":
            self._rows[-1].append(float(attributes["data-value"]) if "data-value" in attributes else "")
            self._context = None if "data-value" in attributes else "cell"

    def handle_endtag(self, tag):
        if tag != "b":
            self._context = None

    def handle_data(self, data):
        if self._context == "finding":
            self.findings[-1] += data
        elif self._context == "figure":
            self.figures.setdefault(self._panel_id, {})[self._view_index] = json.loads(data)
        elif self._context == "cell":
            self._rows[-1][-1] += data

    def get_traces(self, panel_id, label=None):
        """Return the first trace of each name in the view `label`."""
        traces = self.figures[panel_id][self._get_view_index(panel_id, label)]["data"]
        return {trace.get("name"): trace for trace in reversed(traces)}

    def get_rows(self, panel_id, label=None):
        """Return the rows of the view `label` by their first cell. A numeric cell gives its stored value."""
        names, *rows = self.tables[panel_id][self._get_view_index(panel_id, label)]
        return {row[0]: dict(zip(names, row, strict=True)) for row in rows}

    def _get_view_index(self, panel_id, label):
        return 0 if label is None else self.labels[panel_id].index(label)

"""Time the writing and the opening of a report of many runs.

Each run is a copy of one run and of its benchmark results, scaled to the paper's size: 108,530 steps that are logged
every 50, and 12 copies of each task. The defaults are outputs of `aminoaseed demo`.
"""

import argparse
import shutil
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import yaml
from playwright.sync_api import sync_playwright

from aminoaseed.results.benchmark_files import CONTROLS, FIGURE_DATA_DIRECTORY, RESULTS, TABLES, FigureData
from aminoaseed.results.score_tables import read_result_table
from aminoaseed.utils.tables import write_table

STEP_COUNT = 108_530
LOG_INTERVAL = 50
VALIDATION_INTERVAL = 2000
TASK_COPY_COUNT = 12


def copy_run(source: Path, target: Path, seed: int) -> None:
    """Write to `target` the config of the run `source` with `seed`, and a synthetic log with the same columns."""
    (target / "export").mkdir(parents=True)
    settings = yaml.safe_load((source / "config.yaml").read_text()) | {"seed": seed}
    (target / "config.yaml").write_text(yaml.safe_dump(settings))
    columns = (source / "metrics.csv").read_text().partition("\n")[0].split(",")
    training_columns = [name for name in columns if not name.startswith("validation/")]
    generator = np.random.default_rng(seed)
    rows = []
    for step in range(LOG_INTERVAL, STEP_COUNT, LOG_INTERVAL):
        logged_columns = columns if step % VALIDATION_INTERVAL == 0 else training_columns
        values = step**-0.2 + generator.random(len(logged_columns)) / 50
        rows.append(dict(zip(logged_columns, values.tolist(), strict=True)) | {"step": step})
    write_table(target / "metrics.csv", columns, rows)


def copy_results(source: Path, target: Path, tokenizer: str, label: str) -> None:
    """Copy the results of `tokenizer`, renamed to `label`, and those of the controls from `source` to `target`."""
    labels = {tokenizer: label} | {name: name for name in CONTROLS}
    for file_name in TABLES:
        rows = []
        for row in read_result_table(source / file_name, ["tokenizer"]):
            new_labels = {column: labels.get(row[column]) for column in ("tokenizer", "other") if column in row}
            if not all(new_labels.values()):
                continue
            new_row = row | new_labels
            if row["tokenizer"] == tokenizer:
                new_row["tokenizer_id"] = label
            if row.get("perspective") == "effectiveness" and not row.get("mean_of"):
                rows += [new_row | {"task": f"{row['task']}{index}"} for index in range(TASK_COPY_COUNT)]
            else:
                rows.append(new_row)
        if rows:
            write_table(target / file_name, list(rows[0]), rows)
    for path in (source / FIGURE_DATA_DIRECTORY).iterdir():
        figure = FigureData.read(path)
        if figure.tokenizer == tokenizer:
            replace(figure, tokenizer=label, tokenizer_id=label).write(target)


def time_browser(report_path: Path) -> None:
    """Print the time that Chromium takes to open `report_path` and to draw two of its figures."""
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(offline=True, viewport={"width": 1366, "height": 768})
        start_time = time.perf_counter()
        page.goto(report_path.as_uri())
        page.evaluate("new Promise(requestAnimationFrame)")
        print(f"open: {time.perf_counter() - start_time:.1f} s")
        for panel_id in ("tasks", "training-curves"):
            start_time = time.perf_counter()
            page.evaluate("id => document.getElementById(id).scrollIntoView()", panel_id)
            page.wait_for_selector(f"#{panel_id}[data-drawn]")
            print(f"scroll to and draw #{panel_id}: {time.perf_counter() - start_time:.1f} s")


def main() -> None:
    """Build the runs in a temporary directory and print the timings."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--run", type=Path, default=Path("lightning_logs/demo/AminoAseed"), help="default: %(default)s")
    parser.add_argument("--results", type=Path, default=Path("lightning_logs/demo/bench"), help="default: %(default)s")
    parser.add_argument("--runs", type=int, default=100, help="number of copies (default: %(default)s)")
    arguments = parser.parse_args()
    tokenizer = read_result_table(arguments.results / RESULTS, ["tokenizer"])[0]["tokenizer"]
    with TemporaryDirectory() as directory:
        log_directory = Path(directory, "logs")
        report_path = Path(directory, "report.html")
        for index in range(arguments.runs):
            run_directory = log_directory / f"run-{index}"
            copy_run(arguments.run, run_directory, seed=index)
            copy_results(arguments.results, run_directory / "bench", tokenizer, run_directory.name)
        start_time = time.perf_counter()
        subprocess.run([sys.executable, "-m", "aminoaseed", "report", log_directory, "-o", report_path], check=True)
        print(f"write: {time.perf_counter() - start_time:.1f} s, {report_path.stat().st_size / 1e6:.1f} MB")
        time_browser(report_path)


if __name__ == "__main__":
    main()

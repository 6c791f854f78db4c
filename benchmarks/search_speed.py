"""Measure the sensitivity, E-values, speed and size of search, beside Foldseek's.

Example: python benchmarks/search_speed.py scope40/labels.csv --foldseek bin/foldseek --large pretrain/ --threads 8

The table has the columns structure, label and split, and each structure is one chain. Sensitivity and false positives
are averaged over the `test` rows that have relatives on all three levels. All databases and hit tables are kept in
--work-directory, and a step that is recorded there is not repeated.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import mkdtemp
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from aminoaseed.search.evaluation import LabelHierarchy
from aminoaseed.search.index import get_segment_path, read_manifest
from aminoaseed.structures.io.file_types import get_structure_name
from aminoaseed.structures.io.inputs import find_structure_files
from aminoaseed.utils.tables import read_table

EVALUE_THRESHOLDS = (0.001, 0.01, 0.1, 1, 10)
SINGLE_QUERY_COUNT = 9
SCALING_MEMORY_MB = 16


class Usage(NamedTuple):
    """Hold the wall time, CPU time and peak resident memory of a command."""

    wall_seconds: float
    cpu_seconds: float
    peak_mb: float


class Runner:
    """Run each named command once in `directory`, and record its `Usage` there."""

    def __init__(self, directory: Path, foldseek: Path | None, thread_count: int, uses_cpu_time: bool) -> None:
        self.directory = directory
        self.foldseek = foldseek
        self.thread_count = thread_count
        self.uses_cpu_time = uses_cpu_time

    def run_command(self, name: str, *argv: object) -> Usage:
        """Return the usage of the command `argv`, to which it adds `--threads`."""
        record_path = self.directory / f"{name}.usage.json"
        if not record_path.exists():
            start = time.perf_counter()
            arguments = [*map(str, argv), "--threads", str(self.thread_count)]
            process = subprocess.Popen(arguments, cwd=self.directory, stdout=subprocess.DEVNULL)
            _, status, usage = os.wait4(process.pid, 0)
            if status:
                sys.exit(f"{' '.join(arguments)} failed")
            peak_mb = usage.ru_maxrss / (1 << (20 if sys.platform == "darwin" else 10))
            record_path.write_text(json.dumps([time.perf_counter() - start, usage.ru_utime + usage.ru_stime, peak_mb]))
        return Usage(*json.loads(record_path.read_text()))

    def get_seconds(self, usage: Usage) -> float:
        """Return the CPU time or the wall time of `usage`."""
        return usage.cpu_seconds if self.uses_cpu_time else usage.wall_seconds

    def time_aminoaseed(self, name: str, *argv: object) -> float:
        """Return the seconds that the aminoaseed command `argv` takes on the CPU."""
        return self.get_seconds(self.run_command(name, sys.executable, "-m", "aminoaseed", *argv, "--device", "cpu"))

    def time_foldseek(self, name: str, *argv: object) -> float:
        """Return the seconds that the Foldseek command `argv` takes."""
        return self.get_seconds(self.run_command(name, self.foldseek, *argv))

    def link_files(self, name: str, paths: Sequence[Path]) -> Path:
        """Return a directory `name` of links to `paths`, which both tools read alike."""
        directory = self.directory / name
        directory.mkdir(exist_ok=True)
        for path in paths:
            if not (directory / path.name).exists():
                (directory / path.name).symlink_to(path.absolute())
        return directory


def print_row(measurement: str, value: str, foldseek_value: str = "") -> None:
    """Print one row of a Markdown table."""
    print(f"| {measurement} | {value} | {foldseek_value} |", flush=True)


def score_hits(path: Path, names: list[str], hierarchy: LabelHierarchy, query_indices: NDArray[np.int64]) -> list[str]:
    """Return the sensitivities, and the false positives at each of `EVALUE_THRESHOLDS`, of the hit table `path`."""
    indices = {name: index for index, name in enumerate(names)}
    hits: dict[int, list[tuple[int, float]]] = {index: [] for index in query_indices.tolist()}
    for cells in map(str.split, path.read_text().splitlines()):
        hits.get(indices[cells[0]], []).append((indices[cells[1]], float(cells[10])))
    sensitivities, false_positives = [], []
    for query_index, rows in hits.items():
        targets, evalues = np.array(rows).reshape(-1, 2).T
        counts = hierarchy.count_true_positives(query_index, targets.astype(int), -np.arange(len(rows), dtype=float))
        # The published score's last two denominators are one too large.
        sensitivities.append(counts / (hierarchy.relative_counts[query_index] + [0, 1, 1]))
        is_unrelated = hierarchy.compute_relations(query_index)[targets.astype(int)] == hierarchy.level_count
        false_positives.append([(evalues[is_unrelated] <= threshold).sum() for threshold in EVALUE_THRESHOLDS])
    sensitivity_text = " / ".join(f"{value:.3f}" for value in np.mean(sensitivities, 0))
    return [sensitivity_text, *(f"{value:.3g}" for value in np.mean(false_positives, 0))]


def measure_all_against_all(runner: Runner, table_path: Path, sample_size: int | None) -> list[Path]:
    """Print the rows on the labeled set, and return its files in a random order."""
    table = read_table(table_path, ("structure", "label", "split"))
    paths = [table_path.parent / name for name in table.columns["structure"]]
    hierarchy = LabelHierarchy(table.columns["label"])
    scored_indices = hierarchy.select_queries(np.array(table.columns["split"]) == "test")
    order = np.random.default_rng(0).permutation(len(paths))
    targets = runner.link_files("structures", paths)
    tools = {"aminoaseed": [], "foldseek": []} if runner.foldseek else {"aminoaseed": []}

    def time_search(tool: str, name: str, queries: Path, target: object) -> float:
        options = ("--max-seqs", 2000, "-e", 10)
        if tool == "aminoaseed":
            return runner.time_aminoaseed(name, "search", queries, "--target", target, "-o", f"{name}.tsv", *options)
        return runner.time_foldseek(name, "easy-search", queries, target, f"{name}.tsv", "tmp", "-s", 9.5, *options)

    build_seconds = {"aminoaseed": runner.time_aminoaseed("index", "index", targets, "-o", "aminoaseed.db")}
    if runner.foldseek:
        build_seconds["foldseek"] = runner.time_foldseek("createdb", "createdb", targets, "foldseek.db")
    for tool, cells in tools.items():
        if sample_size is None:
            hit_name, query_indices = f"{tool}-all", scored_indices
            seconds = time_search(tool, hit_name, targets, targets)
        else:
            hit_name, query_indices = f"{tool}-sample", np.intersect1d(scored_indices, order[:sample_size])
            sample = runner.link_files("sample", [paths[index] for index in order[:sample_size]])
            first_seconds = time_search(tool, f"{tool}-first", paths[order[0]].absolute(), f"{tool}.db")
            further_seconds = time_search(tool, hit_name, sample, f"{tool}.db") - first_seconds
            seconds = build_seconds[tool] + first_seconds + further_seconds * (len(paths) - 1) / (sample_size - 1)
            if tool == "aminoaseed":
                hit_name, query_indices = f"{tool}-test", scored_indices
                queries = runner.link_files("test", [paths[index] for index in scored_indices])
                time_search(tool, hit_name, queries, f"{tool}.db")
        names = [get_structure_name(path) for path in paths]
        cells += [f"{len(query_indices):,}"]
        cells += score_hits(runner.directory / f"{hit_name}.tsv", names, hierarchy, query_indices)
        cells += [f"{seconds:,.0f}"]
    method = "" if sample_size is None else f", extrapolated from {sample_size:,} queries"
    measurements = ["Scored queries", "Family / superfamily / fold"]
    measurements += [f"False positives per query at E ≤ {threshold}" for threshold in EVALUE_THRESHOLDS]
    for row in zip([*measurements, f"All against all from files, s{method}"], *tools.values(), strict=True):
        print_row(*row)
    manifest = read_manifest(runner.directory / "aminoaseed.db")
    print_row("Index bytes per residue", f"{manifest.byte_count / manifest.residue_count:.2f}")
    return [paths[index].absolute() for index in order]


def time_single_queries(runner: Runner, queries: Sequence[Path], index: Path, max_memory_mb: int = 1024) -> float:
    """Return the mean seconds of a search for each of `queries` alone, after the tokenizer and kernels are loaded."""
    from aminoaseed.search.searching import search_structures

    clock = time.process_time if runner.uses_cpu_time else time.perf_counter
    durations = []
    for query in [queries[0], *queries]:
        options = {"threads": runner.thread_count, "device": "cpu", "max_memory_mb": max_memory_mb}
        results = search_structures(query, index, **options)
        start = clock()
        list(results)
        durations.append(clock() - start)
    return float(np.mean(durations[1:]))


def measure_single_query(runner: Runner, inputs: Sequence[Path], queries: Sequence[Path]) -> None:
    """Print the time of one query against prebuilt indices of `inputs`."""
    targets = runner.link_files("large", find_structure_files(inputs))
    runner.time_aminoaseed("index-large", "index", targets, "-o", "aminoaseed-large.db")
    index = runner.directory / "aminoaseed-large.db"
    foldseek_text = ""
    if runner.foldseek:
        runner.time_foldseek("createdb-large", "createdb", targets, "foldseek-large.db")
        runner.time_foldseek("createindex-large", "createindex", "foldseek-large.db", "tmp")
        durations = []
        for query_index, path in enumerate([*queries, runner.link_files("single", queries)]):
            name = f"query-{query_index}"
            runner.time_foldseek(f"createdb-{name}", "createdb", path, name)
            arguments = (name, "foldseek-large.db", f"{name}-hits", "tmp", "--db-load-mode", 2)
            durations.append(runner.time_foldseek(f"search-{name}", "search", *arguments))
        *single_durations, joint_duration = durations
        mean_duration = np.mean(single_durations)
        marginal_duration = (joint_duration - mean_duration) / (len(queries) - 1)
        foldseek_text = f"{mean_duration:.3f}; {marginal_duration:.3f} for each further query of one call"
    seconds = time_single_queries(runner, queries, index)
    print_row(f"One query against {read_manifest(index).chain_count:,} chains, s", f"{seconds:.3f}", foldseek_text)


def measure_scaling(runner: Runner, queries: Sequence[Path]) -> None:
    """Print the time and memory of a search against 1 and 10 copies of the labeled set's index."""
    source = runner.directory / "aminoaseed.db"
    manifest = read_manifest(source)
    peaks = {}
    for copy_count in (1, 10):
        index = runner.directory / f"aminoaseed-{copy_count}x.db"
        index.mkdir(exist_ok=True)
        for segment_index in range(copy_count * len(manifest.segments)):
            source_path = get_segment_path(source, segment_index % len(manifest.segments))
            shutil.copyfile(source_path, get_segment_path(index, segment_index))
        replace(manifest, segments=manifest.segments * copy_count).write(index)
        arguments = ("search", *queries, "--target", index, "-o", "scaling.tsv", "--max-memory", SCALING_MEMORY_MB)
        usage = runner.run_command(index.name, sys.executable, "-m", "aminoaseed", *arguments, "--device", "cpu")
        peaks[index] = usage.peak_mb
    # A child's peak memory includes this process's, so torch is imported only after the commands have run.
    for index, peak_mb in peaks.items():
        seconds = time_single_queries(runner, queries, index, SCALING_MEMORY_MB)
        measurement = f"{read_manifest(index).chain_count:,} targets, `--max-memory {SCALING_MEMORY_MB}`"
        print_row(measurement, f"{seconds:.3f} s a query, {peak_mb:.0f} MiB resident")


def main() -> None:
    """Print the table."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("table", type=Path, help="SCOPe40, or other labeled structures")
    parser.add_argument("--foldseek", type=Path, help="the Foldseek binary")
    parser.add_argument("--large", type=Path, nargs="+", help="the structures of the one-query measurement")
    parser.add_argument("--sample", type=int, help="extrapolate the all-against-all time from this many queries")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--cpu-time", action="store_true", help="report CPU time instead of wall time")
    parser.add_argument("--work-directory", type=Path, help="default: a new temporary directory")
    arguments = parser.parse_args()
    directory = (arguments.work_directory or Path(mkdtemp())).absolute()
    directory.mkdir(parents=True, exist_ok=True)
    foldseek = arguments.foldseek and arguments.foldseek.absolute()
    runner = Runner(directory, foldseek, arguments.threads, arguments.cpu_time)
    print("| Measurement | aminoaseed | Foldseek |\n|---|---|---|")
    queries = measure_all_against_all(runner, arguments.table, arguments.sample)[:SINGLE_QUERY_COUNT]
    measure_scaling(runner, queries)
    if arguments.large:
        measure_single_query(runner, arguments.large, queries)


if __name__ == "__main__":
    main()

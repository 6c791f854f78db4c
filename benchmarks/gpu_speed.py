"""Measure training, encoding and probing on one GPU, and print each figure beside its target.

    python benchmarks/gpu_speed.py STORE [--task SUITE/tasks/ligand_binding.csv]

Training runs `python -m aminoaseed.fit --config paper` in bf16 with compilation, and reads the speed that the run
logs over its last steps. Encoding takes the store's chains from memory, and needs `esm` for the comparison. Nothing
else may use the GPU meanwhile.
"""

import argparse
import csv
import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from model_speed import measure_encoding, measure_esm

from aminoaseed.data.store import TRAIN, Store
from aminoaseed.report.terminal import print_table

GROUPS = ("train32", "train4", "encode", "compact", "probe")
TRAINING_STEP_COUNTS = {32: 400, 4: 800}
TRAINING_TARGETS = {32: "150,000", 4: "50,000"}
LOG_INTERVAL = 100
CROP_LENGTH = 512
ESM_CHAIN_COUNT = 150
ENCODED_CHAIN_COUNT = 3000
RANK_COUNT = 8

Row = tuple[str, str, str]


class TrainingSpeed(NamedTuple):
    residues_per_second: float
    flops_per_second: float
    data_wait_fraction: float
    parameter_count: int


def run_training(store: Store, chain_count: int, run_directory: Path, overrides: list[str]) -> None:
    settings = [
        f"data.path={store.directory}",
        f"run_dir={run_directory}",
        f"data.batch_size={chain_count}",
        f"data.global_batch_size={chain_count}",
        f"trainer.max_steps={TRAINING_STEP_COUNTS[chain_count]}",
        f"trainer.log_every_n_steps={LOG_INTERVAL}",
        "trainer.limit_val_batches=0",
        "trainer.devices=1",
        "trainer.precision=bf16-mixed",
        "compile=true",
        "cuda_graphs=true",
    ]
    command = [sys.executable, "-m", "aminoaseed.fit", "--config", "paper", *settings, *overrides]
    subprocess.run(command, check=True, stdout=sys.stderr)


def read_training_speed(run_directory: Path) -> TrainingSpeed:
    """Return the median over the second half of a run, when most batch shapes already have their CUDA graph."""
    with (run_directory / "metrics.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["speed/residues_per_second"]]
    names = TrainingSpeed._fields[:3]
    medians = [float(np.median([float(row[f"speed/{name}"]) for row in rows[len(rows) // 2 :]])) for name in names]
    summary = json.loads((run_directory / "summary.json").read_text())
    return TrainingSpeed(medians[0], medians[1], medians[2], int(summary["metrics"]["size/parameters"]))


def estimate_zero2_efficiency(speed: TrainingSpeed, lengths: np.ndarray, bytes_per_second: float) -> float:
    """Estimate the throughput of 8 GPUs with 4 chains each, as a fraction of 8 times that of one GPU.

    A step waits for the rank with the most residues, then for an all-reduce of the float32 gradients and an
    all-gather of the parameters. No communication is assumed to overlap with computation.
    """
    residue_counts = np.random.default_rng(0).choice(lengths, (10_000, RANK_COUNT, 4)).sum(2)
    mean_seconds = residue_counts.mean() / speed.residues_per_second
    slowest_seconds = residue_counts.max(1).mean() / speed.residues_per_second
    transferred_bytes = 3 * (RANK_COUNT - 1) / RANK_COUNT * 4 * speed.parameter_count
    return float(mean_seconds / (slowest_seconds + transferred_bytes / bytes_per_second))


def measure_training_rows(store: Store, chain_count: int, options: Any, directory: Path) -> Iterator[Row]:
    run_directory = options.run if chain_count == 32 and options.run else directory / f"run-{chain_count}"
    if not run_directory.exists():
        run_training(store, chain_count, run_directory, options.set)
    speed = read_training_speed(run_directory)
    measured = f"{speed.residues_per_second:,.0f} ({speed.flops_per_second / 1e12:.0f} TFLOP/s)"
    yield f"Paper-size training, {chain_count} chains a step, residues/s", measured, TRAINING_TARGETS[chain_count]
    yield "  Waiting for data", f"{speed.data_wait_fraction:.1%}", "under 5%"
    if chain_count == 4:
        lengths = np.minimum(store.get_lengths(TRAIN), CROP_LENGTH)
        efficiency = estimate_zero2_efficiency(speed, lengths, 1e9 * options.bandwidth)
        yield f"  ESTIMATE: ZeRO-2 efficiency on 8 GPUs at {options.bandwidth:g} GB/s", f"{efficiency:.0%}", ""


def measure_encoding_rows(store: Store, group: str, device: str, directory: Path) -> Iterator[Row]:
    chains = [store[index] for index in np.random.default_rng(0).permutation(len(store))[:ENCODED_CHAIN_COUNT]]
    if group == "compact":
        for geometry, name, target in ((False, "tokens alone", ""), (True, "with geometry", "500,000")):
            rate = measure_encoding(device, chains, "compact", geometry=geometry).residues_per_second
            yield f"compact, {name}, residues/s", f"{rate:,.0f}", target
        return
    weights_path = directory / "encoder.pth"
    esm = measure_esm(device, chains[:ESM_CHAIN_COUNT], weights_path)
    yield "esm encodes, residues/s", f"{esm.residues_per_second:,.0f}", ""
    for is_compiled, name in ((False, "eager"), (True, "compiled")):
        rate, tokens, _ = measure_encoding(device, chains[:1000], weights_path, precision="bf16", compile=is_compiled)
        changed_fraction = np.mean(tokens[: len(esm.tokens)] != esm.tokens)
        measured = f"{rate:,.0f} ({rate / esm.residues_per_second:.1f}x esm; {changed_fraction:.1%} of tokens differ)"
        yield f"Paper-size encode, bf16, {name}, residues/s", measured, "15x esm"


def measure_probe_rows(tasks: list[Path]) -> Iterator[Row]:
    command = [sys.executable, Path(__file__).with_name("probe_speed.py"), *tasks]
    output = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    for line in output.splitlines()[1:]:
        task_name, _, result = line.partition(": ")
        yield f"The paper's probe on {task_name}", result.partition(",")[0], "60 s"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("store", type=Path, help="the output of `aminoaseed prepare`")
    parser.add_argument("--task", type=Path, nargs="+", help="task tables for the probe; default: random labels")
    parser.add_argument("--only", nargs="+", choices=GROUPS, default=GROUPS)
    parser.add_argument("--run", type=Path, help="a finished run of 32 chains a step, to read instead of training")
    parser.add_argument("--set", nargs="+", default=[], metavar="KEY=VALUE", help="further settings of `fit`")
    parser.add_argument("--bandwidth", type=float, default=350, help="assumed bus bandwidth between GPUs, in GB/s")
    parser.add_argument("--device", default="cuda", help="for encoding")
    options = parser.parse_args()
    store = Store(options.store)

    rows = []
    with tempfile.TemporaryDirectory() as directory:
        for group in options.only:
            if group.startswith("train"):
                group_rows = measure_training_rows(store, int(group.removeprefix("train")), options, Path(directory))
            elif group == "probe":
                group_rows = measure_probe_rows(options.task or [options.store])
            else:
                group_rows = measure_encoding_rows(store, group, options.device, Path(directory))
            for row in group_rows:
                print(*row, sep=" | ", file=sys.stderr, flush=True)
                rows.append(row)
    title = torch.cuda.get_device_name() if torch.cuda.is_available() else "No GPU"
    print_table(f"{title}, {torch.get_num_threads()} threads", ["Work", "Measured", "Target"], rows)


if __name__ == "__main__":
    main()

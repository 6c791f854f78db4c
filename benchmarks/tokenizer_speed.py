"""Compare the rates of the ways to call one tokenizer, with `encode` on chains in memory as the reference.

python benchmarks/tokenizer_speed.py STRUCTURE_DIRECTORY [--tokenizer NAME] [--files 200] [--device cpu]
"""

import argparse
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from torch.nn.utils.rnn import pad_sequence

from aminoaseed.corpus.encode_job import EncodeSettings, encode_files
from aminoaseed.structures.chain import Chain
from aminoaseed.structures.io.inputs import find_structure_files
from aminoaseed.structures.io.streaming import read_structures
from aminoaseed.tokenizers.registry import load_tokenizer

MODULE_BATCH_SIZES = {"cpu": 16, "cuda": 128}


def pad_chains(chains: list[Chain], device: str) -> tuple[torch.Tensor, torch.Tensor]:
    """Return the `[B, L, 4, 3]` coordinates and the `[B, L]` mask of `chains` on `device`."""
    coords = pad_sequence([torch.tensor(chain.coords) for chain in chains], batch_first=True)
    mask = pad_sequence([torch.ones(len(chain), dtype=torch.bool) for chain in chains], batch_first=True)
    return coords.to(device), mask.to(device)


def measure_seconds(
    jobs: dict[str, Callable[[], object]], repeats: int, clock: Callable[[], float]
) -> dict[str, float]:
    """Return the shortest time by `clock` of each of `jobs`, which alternate `repeats` times."""
    seconds = dict.fromkeys(jobs, float("inf"))
    for _ in range(repeats):
        for name, job in jobs.items():
            start = clock()
            job()
            if torch.cuda.is_available():
                torch.cuda.synchronize()
            seconds[name] = min(seconds[name], clock() - start)
    return seconds


def main() -> None:
    """Print the table for the command line's arguments."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("directory")
    parser.add_argument("--tokenizer")
    parser.add_argument("--files", type=int, default=200)
    parser.add_argument("--device", choices=MODULE_BATCH_SIZES, default="cpu")
    parser.add_argument("--workers", type=int, default=0)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--cpu-time", action="store_true", help="use one thread and process time, on a busy machine")
    arguments = parser.parse_args()
    if arguments.cpu_time:
        torch.set_num_threads(1)

    paths = find_structure_files([arguments.directory])[: arguments.files]
    chains = [chain for structure in read_structures(paths, {}) for chain in structure.chains]
    load = partial(load_tokenizer, arguments.tokenizer, device=arguments.device)
    tokenizer, tokens_only = load(), load(geometry=False)
    batch_size = MODULE_BATCH_SIZES[arguments.device]
    starts = range(0, len(chains), batch_size)
    batches = [pad_chains(chains[start : start + batch_size], arguments.device) for start in starts]
    settings = EncodeSettings(arguments.tokenizer, device=arguments.device, workers=arguments.workers)
    tokenizer.encode(chains[:2])
    with TemporaryDirectory() as directory, torch.no_grad():
        jobs: dict[str, Callable[[], object]] = {
            "encode": lambda: tokenizer.encode(chains),
            "one chain in each call": lambda: [tokenizer.encode([chain]) for chain in chains],
            "files to Parquet": lambda: encode_files(paths, Path(directory, "tokens.parquet"), settings),
            "encode, tokens only": lambda: tokens_only.encode(chains),
            "module": lambda: [tokens_only.module(*batch).tokens for batch in batches],
            "load": load,
        }
        seconds = measure_seconds(
            jobs, arguments.repeats, time.process_time if arguments.cpu_time else time.perf_counter
        )
    # `encode_files` loads the tokenizer, which the reference does not.
    seconds["files to Parquet"] -= seconds.pop("load")
    residue_count = sum(map(len, chains))
    print(f"{tokenizer.info.name} on {arguments.device}: {len(chains):,} chains, {residue_count:,} residues")
    print("| Call | Residues/s | Of the reference |\n|---|---|---|")
    for name, job_seconds in seconds.items():
        reference_seconds = seconds["encode, tokens only" if name in ("encode, tokens only", "module") else "encode"]
        print(f"| {name} | {residue_count / job_seconds:,.0f} | {reference_seconds / job_seconds:.0%} |")


if __name__ == "__main__":
    main()

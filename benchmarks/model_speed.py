"""Time the paper-size model and `compact` against `esm`'s StructureTokenEncoder, on the same threads.

    python benchmarks/model_speed.py [STRUCTURES...] [--threads N] [--device cuda]

It needs the test environment (`make test`). Each measurement runs in a new process, so that its peak memory is its
own. The bf16 rows appear only on hardware with bf16 instructions.
"""

import argparse
import multiprocessing
import resource
import tempfile
import time
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

from aminoaseed import Chain, load_tokenizer, read_chains
from aminoaseed.report.terminal import print_table
from aminoaseed.utils.devices import has_native_bf16

TRAINING_LENGTHS = (128, 354, 46, 398)
LONG_CHAIN_LENGTH = 10_000
ESM_CODEBOOK_SIZE = 512


class Measurement(NamedTuple):
    residues_per_second: float
    tokens: np.ndarray | None = None
    peak_gibibytes: float = 0.0


def measure_esm(device: str, chains: list[Chain], weights_path: Path) -> Measurement:
    """Time `esm` with random weights, and save them. Its codes are real outputs, so that near ties occur."""
    from esm.models.vqvae import StructureTokenEncoder

    torch.manual_seed(0)
    encoder = StructureTokenEncoder(1024, 1, 128, 2, 1024, ESM_CODEBOOK_SIZE).eval().requires_grad_(False).to(device)
    encoder.codebook._need_init = False

    def encode_chain(chain: Chain) -> np.ndarray:
        coords = torch.tensor(chain.coords, device=device)[None]
        residue_numbers = torch.tensor(chain.residue_numbers, device=device)[None]
        return encoder.encode(coords, residue_index=residue_numbers)[1][0].cpu().numpy()

    latents = []
    with encoder.pre_vq_proj.register_forward_hook(lambda _module, _inputs, output: latents.append(output[0])):
        encode_chain(build_long_chain(chains[::-1], ESM_CODEBOOK_SIZE))
    encoder.codebook.embeddings.copy_(latents[0])
    torch.save(encoder.state_dict(), weights_path)
    start_time = time.perf_counter()
    tokens = np.concatenate([encode_chain(chain) for chain in chains])
    return Measurement(len(tokens) / (time.perf_counter() - start_time), tokens)


def measure_encoding(
    device: str, chains: list[Chain], source: str | Path, one_chain_per_call: bool = False, **options: Any
) -> Measurement:
    """Time `encode` after a warm-up call. `options` are those of `load_tokenizer`."""
    tokenizer = load_tokenizer(source, device=device, **options)
    tokenizer.encode([chains[0][:100]] if device == "cpu" else chains[:300])
    calls = [[chain] for chain in chains] if one_chain_per_call else [chains]
    start_time = time.perf_counter()
    tokens = np.concatenate([encoding.tokens for call in calls for encoding in tokenizer.encode(call)])
    return Measurement(len(tokens) / (time.perf_counter() - start_time), tokens)


def measure_training(device: str, chains: list[Chain], precision: str) -> Measurement:
    """Time whole paper-size steps through Lightning, with clipping and AdamW, after a warm-up."""
    from lightning import Trainer
    from lightning.pytorch.callbacks import LambdaCallback
    from torch.utils.data import DataLoader

    from aminoaseed.models.batch import pack_chains
    from aminoaseed.models.config import ModelConfig
    from aminoaseed.training.vqvae import VQVAE
    from aminoaseed.utils.lightning_logging import silence_lightning

    silence_lightning()
    warmup_count, step_count = (1, 3) if device == "cpu" else (3, 20)
    end_times = []

    def record_end_time(*_: Any) -> None:
        if device == "cuda":
            torch.cuda.synchronize()
        end_times.append(time.perf_counter())

    trainer = Trainer(
        accelerator=device,
        devices=1,
        precision=precision,
        gradient_clip_val=1.0,
        max_steps=warmup_count + step_count,
        limit_val_batches=0,
        callbacks=[LambdaCallback(on_train_batch_end=record_end_time)],
        barebones=True,
    )
    batch = pack_chains([build_long_chain(chains, length) for length in TRAINING_LENGTHS])
    trainer.fit(VQVAE(ModelConfig()), DataLoader([batch] * trainer.max_steps, batch_size=None))
    return Measurement(step_count * batch.residue_count / (end_times[-1] - end_times[warmup_count - 1]))


def build_long_chain(chains: list[Chain], length: int) -> Chain:
    """Concatenate real chains, about 80 Å apart, into one chain of `length` residues."""
    segments: list[np.ndarray] = []
    while sum(map(len, segments)) < length:
        coords = chains[len(segments) % len(chains)].coords
        segments.append(coords - coords[0, 0] + 80 * len(segments))
    return Chain("A" * length, np.concatenate(segments)[:length], check_geometry=False)


def measure_in_new_process(
    function: Callable[..., Measurement], thread_count: int, device: str, *arguments: Any, **options: Any
) -> Measurement:
    """Call `function(device, *arguments, **options)` in a new process, and add that process's peak memory."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as executor:
        return executor.submit(_measure_with_memory, function, thread_count, device, arguments, options).result()


def _measure_with_memory(
    function: Callable[..., Measurement], thread_count: int, device: str, arguments: tuple, options: dict
) -> Measurement:
    warnings.simplefilter("ignore")
    torch.set_num_threads(thread_count)
    measurement = function(device, *arguments, **options)
    if device == "cpu":
        peak_bytes = 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    else:
        peak_bytes = torch.cuda.max_memory_allocated()
    return measurement._replace(peak_gibibytes=peak_bytes / 2**30)


def main() -> None:
    from aminoaseed.structures.examples import example_chains
    from aminoaseed.structures.io.inputs import find_structure_files

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("structures", nargs="*", help="default: the bundled examples")
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    parser.add_argument("--chains", type=int, default=12, help="chains for the paper-size model; compact takes all")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--quick", action="store_true", help="skip paper-size training and the long chain")
    options = parser.parse_args()
    all_chains = [read_chains(path)[0] for path in find_structure_files(options.structures)] or example_chains(100)
    chains = all_chains[: options.chains]
    long_chain = build_long_chain(all_chains, LONG_CHAIN_LENGTH)
    precisions = {"fp32": "32-true"}
    if has_native_bf16(torch.device(options.device)):
        precisions["bf16"] = "bf16-mixed"

    def measure(function: Callable[..., Measurement], *arguments: Any, **keywords: Any) -> Measurement:
        return measure_in_new_process(function, options.threads, options.device, *arguments, **keywords)

    with tempfile.TemporaryDirectory() as directory:
        weights_path = Path(directory, "encoder.pth")
        esm = measure(measure_esm, chains, weights_path)
        results = {"esm encodes": esm}
        for precision in precisions:
            results[f"Encode, {precision}"] = measure(measure_encoding, chains, weights_path, precision=precision)
        if not options.quick:
            results[f"One chain of {LONG_CHAIN_LENGTH:,}"] = measure(measure_encoding, [long_chain], weights_path)
            for precision in precisions.values():
                results[f"Training step, {precision}"] = measure(measure_training, chains, precision)
    results["compact, tokens alone"] = measure(measure_encoding, all_chains, "compact", geometry=False)
    results["compact, with geometry"] = measure(measure_encoding, all_chains, "compact")
    results["The same, one chain in each call"] = measure(measure_encoding, all_chains, "compact", True)

    rows = []
    for name, (rate, tokens, peak_gibibytes) in results.items():
        changed = f"{np.count_nonzero(tokens != esm.tokens)} of {len(tokens):,}" if name.startswith("Encode") else ""
        rows.append([name, f"{rate:,.0f}", f"{rate / esm.residues_per_second:.2f}x", changed, f"{peak_gibibytes:.2f}"])
    columns = ["Work", "Residues/s", "Against esm", "Tokens unlike esm's", "Peak GiB"]
    print_table(f"{options.device}, {options.threads} threads", columns, rows)


if __name__ == "__main__":
    main()

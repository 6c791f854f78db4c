"""Time the probe on tasks, with a tokenizer of 512 random codes of width 1,024.

    python benchmarks/probe_speed.py SUITE/tasks/ligand_binding.csv SUITE/tasks/fold_class.csv
    python benchmarks/probe_speed.py STORE --steps 1000

The default is the paper's probe: eight learning rates and 10,000 steps, validated after every epoch. A store gives
three tasks with random labels. With --peer, the learning rates are also trained one after another on padded batches
in plain PyTorch, as the authors' code does, but with no Trainer and no metric.
"""

import argparse
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import nn
from torch.nn.utils.rnn import pad_sequence

from aminoaseed.benchmark.candidates import BenchmarkCandidate
from aminoaseed.benchmark.config import BenchConfig, ProbeConfig
from aminoaseed.benchmark.probe.fitting import fit_probe
from aminoaseed.benchmark.probe.inputs import ProbeFeatures
from aminoaseed.data.store import Store
from aminoaseed.data.tasks.task import Example, Task, TaskType
from aminoaseed.structures.chain import Chain
from aminoaseed.tokenizers.baselines.alphabet import AlphabetTokenizer
from aminoaseed.utils.devices import resolve_device

CODEBOOK_SIZE = 512
CODE_DIM = 1024
MAX_CHAIN_LENGTH = 600
TARGET_SECONDS = 60
# The training and validation sizes of ligand binding, flexibility and folds.
RANDOM_TASK_SIZES = {TaskType.BINARY: (259, 59), TaskType.REGRESSION: (232, 22), TaskType.CLASSES: (1148, 189)}
CLASS_COUNT = 39


class RandomTokenizer(AlphabetTokenizer):
    def __init__(self) -> None:
        self.generator = np.random.default_rng(0)
        super().__init__("random", self.generator.normal(size=(CODEBOOK_SIZE, CODE_DIM)))

    def assign_states(self, chain: Chain) -> ArrayLike:
        return self.generator.integers(CODEBOOK_SIZE, size=len(chain))


def create_random_tasks(store: Store) -> Iterator[Task]:
    generator = np.random.default_rng(0)
    for task_type, (training_count, validation_count) in RANDOM_TASK_SIZES.items():
        examples = []
        for split in ["train"] * training_count + ["validation"] * validation_count:
            chain = store[int(generator.integers(len(store)))]
            labels = generator.random(len(chain))
            if task_type is TaskType.BINARY:
                labels = labels < 0.1
            elif task_type is TaskType.CLASSES:
                labels[:] = generator.integers(CLASS_COUNT)
            examples.append(Example(chain, labels.astype(np.float32), split, chain.digest))
        classes = [str(index) for index in range(CLASS_COUNT)] if task_type.has_classes else []
        yield Task(f"random {task_type}", task_type, examples, classes)


def read_tasks(path: Path) -> Iterator[Task]:
    if path.is_dir():
        yield from create_random_tasks(Store(path))
    else:
        from aminoaseed.data.tasks.task_tables import read_task

        yield read_task(path)


def train_sequentially(task: Task, features: ProbeFeatures, config: BenchConfig, device: torch.device) -> None:
    """Train the paper's probe on a binary task, one learning rate after another."""
    codebook = torch.tensor(features.tokenizer.codebook, device=device)
    generator = np.random.default_rng(0)
    steps_per_epoch = len(task.splits["train"]) // 8

    def compute_loss(indices: list[int]) -> torch.Tensor:
        tokens = [torch.from_numpy(features.chain_features[index].values) for index in indices]
        labels = [torch.from_numpy(task.examples[index].labels) for index in indices]
        padded_tokens = pad_sequence(tokens, batch_first=True).to(device)
        padded_labels = pad_sequence(labels, batch_first=True, padding_value=np.nan).to(device)
        logits = mlp(codebook[padded_tokens] + positions.weight[: padded_tokens.shape[1]])[..., 0]
        is_labeled = ~padded_labels.isnan()
        return nn.functional.binary_cross_entropy_with_logits(logits[is_labeled], padded_labels[is_labeled])

    for learning_rate in config.probe_hyperparameters.learning_rates:
        positions = nn.Embedding(700, CODE_DIM, device=device)
        layers = [nn.LayerNorm(CODE_DIM), nn.Dropout(0.1), nn.Linear(CODE_DIM, 512), nn.ReLU(), nn.Dropout(0.1)]
        mlp = nn.Sequential(*layers, nn.Linear(512, 1)).to(device)
        parameters = [*positions.parameters(), *mlp.parameters()]
        optimizer = torch.optim.AdamW(parameters, learning_rate)
        for step in range(1, config.probe_hyperparameters.steps + 1):
            compute_loss(generator.choice(task.splits["train"], 8, replace=False).tolist()).backward()
            nn.utils.clip_grad_norm_(parameters, 1.0)
            optimizer.step()
            optimizer.zero_grad()
            if step % steps_per_epoch == 0:
                with torch.no_grad():
                    for start in range(0, len(task.splits["validation"]), 8):
                        compute_loss(task.splits["validation"][start : start + 8])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("inputs", nargs="+", type=Path, help="task tables, or a store")
    parser.add_argument("--protocol", default="paper")
    parser.add_argument("--representation", default="codes", choices=("codes", "ids"))
    parser.add_argument("--steps", type=int, help="default: the protocol's")
    parser.add_argument("--device")
    parser.add_argument("--peer", action="store_true", help="also time the sequential probe on binary tasks")
    options = parser.parse_args()
    device = resolve_device(options.device)
    config = BenchConfig(options.protocol, probe=ProbeConfig(options.steps))
    step_count = config.probe_hyperparameters.steps
    device_name = torch.cuda.get_device_name(device) if device.type == "cuda" else f"{torch.get_num_threads()} threads"
    print(f"protocol={options.protocol}, {step_count:,} steps on {device_name}")
    for task in (task for path in options.inputs for task in read_tasks(path)):
        task = task.select_residues([np.array(len(example.chain) <= MAX_CHAIN_LENGTH) for example in task.examples])
        candidate = BenchmarkCandidate("random", RandomTokenizer())
        chain_features = candidate.encode_chains([example.chain for example in task.examples])
        features = ProbeFeatures(candidate.tokenizer, options.representation, chain_features)
        fit_probe(task, features, BenchConfig(options.protocol, probe=ProbeConfig(1)), 0, device)  # Warm-up.
        start_time = time.perf_counter()
        fit_probe(task, features, config, 0, device)
        seconds = time.perf_counter() - start_time
        line = f"{task.name}: {seconds:.1f} s, {1000 * seconds / step_count:.2f} ms a step"
        if options.protocol == "paper" and options.steps is None:
            line += f" (target {TARGET_SECONDS} s on a GPU)"
        if options.peer and task.task_type is TaskType.BINARY:
            start_time = time.perf_counter()
            train_sequentially(task, features, config, device)
            if device.type == "cuda":
                torch.cuda.synchronize(device)
            line += f"; {(time.perf_counter() - start_time) / seconds:.1f}x the speed of the sequential probe"
        print(line, flush=True)


if __name__ == "__main__":
    main()

import numpy as np
import pytest
import torch
from benchmark.benchmark_support import CPU, create_config, create_features, create_task, is_hydrophobic
from lightning import Trainer
from torch import nn
from torch.nn import functional as F

from aminoaseed.benchmark.probe.batches import create_probe_batch
from aminoaseed.benchmark.probe.cuda_graphs import pad_batch
from aminoaseed.benchmark.probe.fitting import fit_probe
from aminoaseed.benchmark.probe.heads import SharedDropout, get_heads_class
from aminoaseed.benchmark.probe.inputs import ProbeInputs
from aminoaseed.benchmark.probe.module import ProbeModule
from aminoaseed.data.datamodule import ChainDataModule
from aminoaseed.data.tasks.task import TaskType
from aminoaseed.utils.errors import DivergenceError

pytestmark = pytest.mark.filterwarnings("ignore")
TASKS = {
    "binary": (TaskType.BINARY, is_hydrophobic),
    "classes": (TaskType.CLASSES, lambda chain: chain.sequence.count("G") % 3, ["a", "b", "c"]),
}


def create_module(task, config, representation="codes", stack_heads=True):
    features = create_features(task, "protein-blocks", representation)
    torch.manual_seed(0)
    inputs = ProbeInputs(task.examples, task.task_type, features, config, 0)
    return ProbeModule(task, inputs, config, config.probe.steps, stack_heads=stack_heads)


def fit_module(module, task):
    trainer = Trainer(accelerator="cpu", max_steps=module.step_count, use_distributed_sampler=False, barebones=True)
    # Every batch is the whole training split.
    trainer.fit(module, ChainDataModule(task, batch_size=len(task.splits["train"])))
    return [stack.copy_state(index) for stack in module.stacks for index in range(stack.head_count)]


def train_reference_probe(task, state, learning_rate, lr_factors):
    """Train the paper's probe from `state` with PyTorch's own layers, optimizer and gradient clipping."""
    width, hidden_width = state["hidden.weight"].shape[::-1]
    layers = nn.ModuleDict(
        {
            "embedding": nn.Embedding(*state["embedding.weight"].shape),
            "norm": nn.LayerNorm(width, eps=1e-12),
            "hidden": nn.Linear(width, hidden_width),
            "output": nn.Linear(hidden_width, len(task.classes) or 1),
        }
    )
    layers.load_state_dict(state)
    matrices, vectors = ([item for item in layers.parameters() if item.ndim == ndim] for ndim in (2, 1))
    groups = [{"params": matrices, "weight_decay": 0.01}, {"params": vectors, "weight_decay": 0}]
    optimizer = torch.optim.AdamW(groups, betas=(0.9, 0.98))
    examples = [task.examples[index] for index in task.splits["train"]]
    encodings = create_features(task, "protein-blocks").tokenizer.encode([example.chain for example in examples])
    for factor in lr_factors:
        rows = [
            layers.norm(torch.tensor(item.vectors) + layers.embedding.weight[35 : 35 + len(item)]) for item in encodings
        ]
        x = torch.stack([chain_rows.mean(0) for chain_rows in rows]) if task.classes else torch.cat(rows)
        outputs = layers.output(layers.hidden(x).relu())
        if task.classes:
            loss = F.cross_entropy(outputs, torch.tensor([int(example.labels[0]) for example in examples]))
        else:
            labels = torch.tensor(np.concatenate([example.labels for example in examples]))
            weights = len(labels) / (2 * labels.long().bincount()[labels.long()])
            loss = F.binary_cross_entropy_with_logits(outputs[:, 0], labels, weights)
        optimizer.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(layers.parameters(), 1.0)
        for group in optimizer.param_groups:
            group["lr"] = learning_rate * factor
        optimizer.step()
    return dict(layers.state_dict())


@pytest.mark.parametrize("task_name", TASKS)
@pytest.mark.parametrize("stack_heads", [True, False])
def test_heads_train_like_separate_pytorch_models(task_name, stack_heads):
    task = create_task(*TASKS[task_name])
    overrides = ["probe.steps=4", "probe.dropout=0", "probe.precision=fp32", "probe.learning_rates=[1e30,0.1,0.003]"]
    module = create_module(task, create_config("protocol=paper", *overrides), stack_heads=stack_heads)
    initial_state = module.stacks[0].copy_state(0)
    _diverged_state, *states = fit_module(module, task)
    lr_factors = (1 + np.cos(np.pi * np.arange(4) / 4)) / 2
    for state, learning_rate in zip(states, [0.1, 0.003], strict=True):
        expected = train_reference_probe(task, initial_state, learning_rate, lr_factors)
        torch.testing.assert_close(state, expected, atol=0.02 * learning_rate, rtol=0)


@pytest.mark.parametrize("representation", ["codes", "ids"])
def test_stacked_default_heads_equal_separate_heads(representation):
    task, config = create_task(*TASKS["binary"]), create_config("probe.steps=5", "mask=0.2", "amino_acids=true")
    stacked_states = fit_module(create_module(task, config, representation), task)
    separate_states = fit_module(create_module(task, config, representation, stack_heads=False), task)
    torch.testing.assert_close(stacked_states, separate_states, atol=1e-4, rtol=0)
    assert not stacked_states[0]["embedding.weight"][0].any()


@pytest.mark.parametrize("task_name", TASKS)
@pytest.mark.parametrize("protocol", ["default", "paper"])
def test_padding_for_cuda_graphs_changes_no_gradient(task_name, protocol):
    task, config = create_task(*TASKS[task_name]), create_config(f"protocol={protocol}")
    inputs = ProbeInputs(task.examples, task.task_type, create_features(task, "protein-blocks"), config, 0)
    heads_class = get_heads_class(config.evaluation_protocol)
    heads = heads_class(heads_class.create_initial_state(inputs, 8, 3), head_count=2)
    batch = create_probe_batch(inputs, [3, 0, 5])
    gradients = []
    for variant in (batch, pad_batch(batch)):
        loss = (heads(inputs, variant, 3, SharedDropout(0), torch.float32).square().sum(2) * variant.loss_weights).sum()
        gradients.append(torch.autograd.grad(loss, heads.get_trained_parameters(inputs)))
    assert {len(tensor) for tensor in pad_batch(batch)} == {1024}
    torch.testing.assert_close(*gradients)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("task_name", TASKS)
@pytest.mark.parametrize("protocol", ["default", "paper"])
def test_cuda_graphs_give_the_predictions_of_the_cpu(task_name, protocol):
    task = create_task(*TASKS[task_name])
    overrides = ["probe.steps=2", "probe.dropout=0", "probe.precision=fp32", "probe.learning_rates=[0.01,0.001]"]
    config, features = create_config(f"protocol={protocol}", *overrides), create_features(task, "amino-acid")
    fits = [fit_probe(task, features, config, 0, device) for device in (CPU, torch.device("cuda", 0))]
    torch.testing.assert_close(
        *(probe.predict(inputs, task.splits["test"]) for probe, inputs in fits), atol=5e-3, rtol=0
    )


def test_divergence_at_every_learning_rate_is_an_error():
    task = create_task(*TASKS["binary"])
    config = create_config("protocol=paper", "probe.steps=6", "probe.learning_rates=[1e38]")
    with pytest.raises(DivergenceError, match=r"probe\.learning_rates"):
        fit_probe(task, create_features(task, "amino-acid"), config, 0, CPU)

"""The probe's LightningModule."""

import math
from collections.abc import Callable
from typing import Any, cast

import numpy as np
import torch
from jaxtyping import Float
from lightning import LightningModule
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional as F
from torchmetrics import Metric

from aminoaseed.benchmark.config import BenchConfig
from aminoaseed.benchmark.probe.batches import ProbeBatch, compute_targets, create_probe_batch
from aminoaseed.benchmark.probe.cuda_graphs import GraphedStep
from aminoaseed.benchmark.probe.heads import HeadState, SharedDropout, get_heads_class
from aminoaseed.benchmark.probe.inputs import ProbeInputs
from aminoaseed.benchmark.probe.optimizer import StackGradients, create_per_head_adamw
from aminoaseed.benchmark.probe.scoring import convert_to_predictions, get_task_metric
from aminoaseed.data.tasks.task import Task, TaskType
from aminoaseed.metrics.prediction import BatchMeanF1, SplitScore
from aminoaseed.models.batch import Batch
from aminoaseed.models.optimization import compute_lr_factor
from aminoaseed.utils.devices import has_native_bf16

_MIN_LR_FACTOR = 0.1


class ProbeModule(LightningModule):
    """Train one head for each learning rate on the same batches, and keep the best on the validation split.

    Args:
        task: The task of the `ChainDataModule` that feeds this module.
        inputs: The features of `task.examples`.
        config: The settings.
        step_count: The length of the learning-rate schedule.
        target_scale: The mean and standard deviation by which targets are standardized.
        stack_heads: Compute all heads in the same kernels, instead of one after another.

    Attributes:
        best_state: The weights of the selected head; None if every head diverged.
        selection: Its `validation` score, `learning_rate` and `step`.
        curve: The best validation score among the heads, by step.
    """

    def __init__(
        self,
        task: Task,
        inputs: ProbeInputs,
        config: BenchConfig,
        step_count: int,
        target_scale: tuple[float, float] = (0.0, 1.0),
        stack_heads: bool = True,
    ) -> None:
        super().__init__()
        self.automatic_optimization = False
        self.task_type = task.task_type
        self.inputs = inputs
        self.protocol = config.evaluation_protocol
        self.hyperparameters = config.probe_hyperparameters
        self.step_count = step_count
        self.target_scale = target_scale
        heads_class = get_heads_class(self.protocol)
        state = heads_class.create_initial_state(inputs, self.hyperparameters.hidden, len(task.classes) or 1)
        head_count = len(self.hyperparameters.learning_rates)
        stack_sizes = [head_count] if stack_heads else [1] * head_count
        self.stacks = [heads_class(state, stack_size) for stack_size in stack_sizes]
        self.stack_modules = nn.ModuleList(self.stacks)
        self.validation_metric = self._create_validation_metric(len(task.classes))
        self.best_state: HeadState | None = None
        self.selection: dict[str, float] = {}
        self.curve: dict[int, float] = {}
        self._graphed_step: Callable[[ProbeBatch], None] | None = None
        self._validation_batches: dict[int, ProbeBatch] = {}

    def configure_optimizers(self) -> torch.optim.Optimizer:
        """Return one AdamW with a parameter group for each head."""
        self._gradients = [StackGradients(stack, self.inputs) for stack in self.stacks]
        hyperparameters = self.hyperparameters
        return create_per_head_adamw(self._gradients, hyperparameters.learning_rates, hyperparameters.weight_decay)

    def on_fit_start(self) -> None:
        """Choose the precision, and on a GPU move the features there and enable CUDA graphs."""
        precision = self.hyperparameters.precision
        uses_bf16 = precision == "bf16" or (precision == "auto" and has_native_bf16(self.device))
        self._compute_dtype = torch.bfloat16 if uses_bf16 else torch.float32
        self.inputs.move_to(self.device)
        if self.inputs.table.is_cuda:
            self._graphed_step = GraphedStep(self.compute_gradients, self.device)

    def on_fit_end(self) -> None:
        """Free the CUDA graphs now: a garbage collection that frees one during a later capture would fail."""
        self._graphed_step = None

    def transfer_batch_to_device(self, batch: Any, device: torch.device, dataloader_idx: int) -> Any:
        """Leave `batch` on the host: only its example indices and labels are read."""
        return batch

    def training_step(self, batch: Batch, batch_index: int) -> None:
        """Update all heads."""
        probe_batch = self._create_probe_batch(batch)
        self._example_count = len(batch.dataset_indices)
        if self._graphed_step is None:
            self.compute_gradients(probe_batch.to(self.device))
        else:
            self._graphed_step(probe_batch)
        warmup_step_count = int(self.protocol.warmup_fraction * self.step_count)
        constant_step_count = int(self.protocol.constant_rate_fraction * self.step_count)
        factor = compute_lr_factor(
            self.global_step, self.step_count, warmup_step_count, _MIN_LR_FACTOR, constant_step_count
        )
        optimizer = cast(torch.optim.Optimizer, self.optimizers())
        for group in optimizer.param_groups:
            group["lr"] = group["initial_lr"] * factor
        optimizer.step()

    def compute_gradients(self, batch: ProbeBatch) -> None:
        """Write the clipped gradients of every head for `batch`, without synchronizing with the host."""
        dropout = SharedDropout(self.hyperparameters.dropout)
        for gradients in self._gradients:
            outputs = gradients.heads(self.inputs, batch, self._example_count, dropout, self._compute_dtype)
            losses = self._compute_losses(outputs, batch.targets.expand(len(outputs), -1))
            gradients.compute((losses * batch.loss_weights).sum())

    def validation_step(self, batch: Batch, batch_index: int) -> None:
        """Add the predictions of all heads to the validation metric."""
        if batch_index not in self._validation_batches:
            self._validation_batches[batch_index] = self._create_probe_batch(batch).to(self.device)
        probe_batch = self._validation_batches[batch_index]
        arguments = (self.inputs, probe_batch, len(batch.dataset_indices), SharedDropout(0), self._compute_dtype)
        outputs = torch.cat([stack(*arguments) for stack in self.stacks])
        predictions = convert_to_predictions(outputs, self.task_type)
        if self.task_type is TaskType.BINARY and self.protocol.selects_by_batch_f1:
            predictions = predictions > 0
        self.validation_metric.update(predictions, probe_batch.targets)

    def on_validation_epoch_end(self) -> None:
        """Keep the weights of a head that improves on the best validation score."""
        # torchmetrics converts a result with one element to a scalar.
        scores = self.validation_metric.compute().reshape(-1).tolist()
        self.validation_metric.reset()
        heads = [(stack, head_index) for stack in self.stacks for head_index in range(stack.head_count)]
        learning_rates = self.hyperparameters.learning_rates
        for (stack, head_index), learning_rate, score in zip(heads, learning_rates, scores, strict=True):
            if score > self.curve.get(self.global_step, -math.inf):
                self.curve[self.global_step] = score
            best_score = self.selection.get("validation", math.nan)
            # While the score is undefined, as it is for constant predictions, the latest finite head is selected.
            if score > best_score or math.isnan(best_score):
                state = stack.copy_state(head_index)
                if all(tensor.isfinite().all() for tensor in state.values()):
                    self.best_state = state
                    self.selection = {"validation": score, "learning_rate": learning_rate, "step": self.global_step}

    def _create_probe_batch(self, batch: Batch) -> ProbeBatch:
        labels: NDArray[np.float32] = cast(Tensor, batch.labels).numpy()
        lengths = self.inputs.lengths[list(batch.dataset_indices)]
        targets = compute_targets(labels, lengths, self.task_type, self.protocol)
        mean, std = self.target_scale
        balance_classes = self.task_type is TaskType.BINARY
        return create_probe_batch(self.inputs, batch.dataset_indices, (targets - mean) / std, balance_classes)

    def _compute_losses(
        self, outputs: Float[Tensor, "heads targets outputs"], targets: Float[Tensor, "heads targets"]
    ) -> Float[Tensor, "heads targets"]:
        if self.task_type.has_classes:
            losses = F.cross_entropy(outputs.flatten(0, 1), targets.flatten().long(), reduction="none")
            return losses.view(targets.shape)
        if self.task_type.is_regression:
            return F.mse_loss(outputs.squeeze(2), targets, reduction="none")
        return F.binary_cross_entropy_with_logits(outputs.squeeze(2), targets, reduction="none")

    def _create_validation_metric(self, class_count: int) -> Metric:
        if self.task_type.is_regression or not self.protocol.selects_by_batch_f1:
            return SplitScore(get_task_metric(self.task_type).create_scorer)
        if self.task_type is TaskType.BINARY:
            return BatchMeanF1(2, positive_class_only=True)
        return BatchMeanF1(class_count, positive_class_only=False)

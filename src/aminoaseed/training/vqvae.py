"""The LightningModule that trains a tokenizer."""

import logging
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from lightning import LightningModule
from lightning.pytorch.strategies import DeepSpeedStrategy
from lightning.pytorch.utilities.types import OptimizerLRScheduler
from numpy.random import default_rng
from torch import Tensor
from torch.optim.lr_scheduler import LambdaLR

from aminoaseed.data.store import TRAIN
from aminoaseed.metrics.reconstruction import ReconstructionQuality
from aminoaseed.metrics.utilization import CodebookUtilization
from aminoaseed.models.acceleration.compilation import enable_compilation
from aminoaseed.models.acceleration.cuda_graphs import TOTAL_LOSS, GraphedTrainingStep
from aminoaseed.models.autoencoder import Autoencoder, AutoencoderOutput
from aminoaseed.models.batch import Batch, pad_batch
from aminoaseed.models.config import DEFAULT_LOSS_WEIGHTS, ModelConfig, OptimizerConfig
from aminoaseed.models.optimization import compute_lr_factor, create_optimizer
from aminoaseed.models.outputs import Loss, pool_losses
from aminoaseed.models.registry import validate_components
from aminoaseed.utils.errors import DivergenceError, InputError

MIN_AUTO_COMPILE_STEP_COUNT = 20_000
MIN_AUTO_COMPILE_MINUTES = 10
"""A shorter run would wait for compilation about as long as it gains from it."""
log = logging.getLogger(__name__)


class VQVAE(LightningModule):
    """Train an `Autoencoder` on batches of chains.

    Args:
        model: The `model` keys.
        loss: The weight of each named loss, where it differs from the default.
        optimizer: The `optimizer` keys.
        compile: Whether to use `torch.compile`. None compiles on CUDA if at least 20,000 steps remain.
        cuda_graphs: Whether to replay training passes as CUDA graphs where the components and the precision allow.

    Attributes:
        validation: The metrics of the last validation, which took place at `validated_step`.
        code_counts: How often each code occurred in that validation.
        autocasts_itself: Set for DeepSpeed, whose own bf16 mode would round the coordinates and the master weights.
    """

    def __init__(
        self,
        model: ModelConfig,
        loss: Mapping[str, float] | None = None,
        optimizer: OptimizerConfig | None = None,
        compile: bool | None = False,
        cuda_graphs: bool = False,
    ) -> None:
        super().__init__()
        for name in validate_components(model, loss):
            log.warning("Warning: loss.%s has no effect, because this model does not compute that loss.", name)
        self.network = Autoencoder(model)
        self.loss_weights = DEFAULT_LOSS_WEIGHTS | dict(loss or {})
        self.optimizer_config = optimizer or OptimizerConfig()
        self.utilization = CodebookUtilization(model.quantizer.codes)
        self.reconstruction_quality = ReconstructionQuality()
        self.autocasts_itself = False
        self.validation: dict[str, float] = {}
        self.code_counts = torch.empty(0)
        self.validated_step = -1
        self.graphed_step: GraphedTrainingStep | None = None
        self._compile = compile
        self._allows_cuda_graphs = cuda_graphs
        self._validation_losses: dict[str, Loss] = {}
        self._has_logged = False

    def forward(self, batch: Batch) -> AutoencoderOutput:
        """Return the tokens, the reconstruction and the losses of `batch`."""
        with self._create_autocast_context():
            output: AutoencoderOutput = self.network(batch)
        return output

    def on_fit_start(self) -> None:
        """Fit the geometry codec's codebook, and copy all buffers from rank 0."""
        geometry_codebook = self.network.geometry_codebook
        if geometry_codebook is not None and not geometry_codebook.any():
            from aminoaseed.models.codec.fitting import fit_codebook

            chains = self.trainer.datamodule.chains  # type: ignore[attr-defined]
            backbones = (chains[index].coords for index in default_rng(0).permutation(chains.splits[TRAIN]))
            codebook = fit_codebook(backbones, len(geometry_codebook))
            geometry_codebook.copy_(torch.from_numpy(codebook).view(torch.uint8))
        # DeepSpeed copies only parameters, and the frozen C is a buffer.
        if self.trainer.world_size > 1:
            for buffer in self.network.buffers():
                torch.distributed.broadcast(buffer, src=0)

    def on_train_start(self) -> None:
        """Decide on compilation and CUDA graphs, now that the device and the remaining steps are known."""
        is_cuda = self.device.type == "cuda"
        if self._compile is None:
            remaining_step_count = self._count_steps() - self.global_step
            self._compile = is_cuda and remaining_step_count >= MIN_AUTO_COMPILE_STEP_COUNT
        # A graph includes the backward pass, so it cannot apply float16's loss scale.
        scales_loss = self.trainer.precision == "16-mixed"
        communicates = self.network.quantizer.uses_collectives and self.trainer.world_size > 1
        is_capturable = is_cuda and self.network.supports_static_shapes and not scales_loss and not communicates
        if self._allows_cuda_graphs and is_capturable:
            self.graphed_step = GraphedTrainingStep(self.network, self._reduce_losses)

    def training_step(self, batch: Batch, batch_index: int) -> Tensor:
        """Return the weighted sum of the losses of `batch`. Only the steps that are logged wait for the device."""
        with self._create_autocast_context(), enable_compilation(bool(self._compile)):
            if self.graphed_step is None:
                losses = self._reduce_losses(self.network(batch))
            else:
                losses = self.graphed_step(pad_batch(batch))
        step = self.global_step + 1
        interval = self.trainer.log_every_n_steps or 50  # type: ignore[attr-defined]
        if self.device.type == "cpu" or step % interval == 0 or step == self.trainer.max_steps or not self._has_logged:
            self._require_finite(losses)
            values: dict[str, Any] = {f"train/{name}": loss.detach() for name, loss in losses.items()}
            values |= {"step": float(step), "lr": self.trainer.optimizers[0].param_groups[0]["lr"]}
            self.log_dict(values, batch_size=batch.layout.chain_count)
            self._has_logged = True
        return losses[TOTAL_LOSS]

    def on_train_end(self) -> None:
        """Release the memory of the CUDA graphs."""
        self.graphed_step = None

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        """Prevent diverged weights from replacing the last usable checkpoint."""
        if not self._has_finite_weights():
            raise self._create_divergence_error("the weights are NaN or infinite")

    def on_validation_epoch_start(self) -> None:
        """Reset the validation metrics."""
        self._validation_losses = {}
        self.utilization.reset()
        self.reconstruction_quality.reset()

    def validation_step(self, batch: Batch, batch_index: int) -> None:
        """Add `batch`, which is empty on a rank that has run out of chains, to the validation metrics."""
        if not batch.lengths:
            return
        tokens, backbone, losses = self(batch)
        self.utilization.update(tokens)
        if backbone is not None:
            self.reconstruction_quality.update(backbone.float().cpu(), batch.backbone.cpu(), batch.lengths)
        for name, loss in losses.items():
            previous = self._validation_losses.get(name)
            self._validation_losses[name] = loss if previous is None else pool_losses([previous, loss])

    def on_validation_epoch_end(self) -> None:
        """Pool the validation metrics over all ranks, and log them."""
        # A rank that had no chains knows no loss names. Rank 0 always has chains.
        names = self.trainer.strategy.broadcast(list(self._validation_losses))
        sums = torch.zeros(len(names), 2, device=self.device)
        for index, name in enumerate(names):
            if loss := self._validation_losses.get(name):
                sums[index] = torch.stack([loss.total.float(), loss.term_count.float()])
        sums = self.trainer.strategy.reduce(sums, reduce_op="sum")
        losses = self._add_total({name: Loss(*row).mean for name, row in zip(names, sums, strict=True)})
        self._require_finite(losses)
        metrics = losses | self.utilization.compute() | self.reconstruction_quality.compute()
        if self.trainer.sanity_checking:
            return
        with self.utilization.sync_context():
            self.code_counts = self.utilization.counts.cpu().clone()
        self.validation = {name: float(value) for name, value in metrics.items()}
        self.validated_step = self.global_step
        values = {f"validation/{name}": value for name, value in self.validation.items()}
        self.log_dict(values | {"step": float(self.global_step)}, sync_dist=True)

    def configure_optimizers(self) -> OptimizerLRScheduler:
        """Create the optimizer and its learning-rate schedule."""
        config = self.optimizer_config
        if config.name == "muon" and isinstance(self.trainer.strategy, DeepSpeedStrategy):
            raise InputError("optimizer.name=muon needs whole matrices, which ZeRO-2 shards; set trainer.strategy=ddp")
        step_count = self._count_steps()
        warmup_steps = int(config.warmup_fraction * step_count)

        def compute_factor(step: int) -> float:
            return compute_lr_factor(step, step_count, warmup_steps, config.min_lr_fraction, schedule=config.schedule)

        optimizer = create_optimizer(self.network, config)
        scheduler = LambdaLR(optimizer, compute_factor)
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": scheduler, "interval": "step"}}

    def _count_steps(self) -> int:
        return self.trainer.max_steps if self.trainer.max_steps > 0 else int(self.trainer.estimated_stepping_batches)

    def _create_autocast_context(self) -> AbstractContextManager[Any]:
        return torch.autocast(self.device.type, torch.bfloat16) if self.autocasts_itself else nullcontext()

    def _reduce_losses(self, output: AutoencoderOutput) -> dict[str, Tensor]:
        return self._add_total({name: loss.mean for name, loss in output.losses.items()})

    def _add_total(self, losses: dict[str, Tensor]) -> dict[str, Tensor]:
        weighted_losses = [self.loss_weights.get(name, 1.0) * loss for name, loss in losses.items()]
        return {TOTAL_LOSS: torch.stack(weighted_losses).sum()} | losses

    def _has_finite_weights(self) -> bool:
        return bool(torch.stack([parameter.isfinite().all() for parameter in self.parameters()]).all())

    def _require_finite(self, losses: dict[str, Tensor]) -> None:
        # All ranks must stop together, or the others would wait for this one.
        if self.trainer.strategy.reduce_boolean_decision(bool(losses[TOTAL_LOSS].isfinite())):
            return
        non_finite_losses = [name for name, loss in losses.items() if name != TOTAL_LOSS and not loss.isfinite()]
        location = f"in {', '.join(non_finite_losses)}" if non_finite_losses else "on another rank or after weighting"
        cause = "values overflowed" if self._has_finite_weights() else "the weights have diverged"
        raise self._create_divergence_error(f"the loss is NaN or infinite ({location}) because {cause}")

    def _create_divergence_error(self, description: str) -> DivergenceError:
        return DivergenceError(
            f"training diverged at step {self.global_step}: {description}. "
            f"Try an optimizer.lr below {self.optimizer_config.lr:g}, or trainer.precision=32-true."
        )

"""DeepSpeed ZeRO-2 on GPUs and, through gloo, on CPU ranks."""

import os
from pathlib import Path
from typing import Any
from unittest.mock import patch

import torch
from lightning.fabric.utilities.seed import reset_seed
from lightning.pytorch.strategies import DDPStrategy, DeepSpeedStrategy
from torch import Tensor

from aminoaseed.training.callbacks.checkpoints import wrap_checkpoint_errors
from aminoaseed.utils.safe_pickle import verify_checksums


class Zero2Strategy(DeepSpeedStrategy):
    """Run ZeRO-2 with correctly scaled accumulated gradients, and load checkpoints without running code."""

    def __init__(self) -> None:
        # "auto" requires a batch sampler. The value is used only in DeepSpeed's own logs.
        super().__init__(stage=2, logging_batch_size_per_gpu=1)

    def backward(self, closure_loss: Tensor, optimizer: Any, *args: Any, **kwargs: Any) -> Tensor:
        """Compute the gradients of `closure_loss`, which Lightning has divided by the accumulation count."""
        assert self.lightning_module is not None
        # DeepSpeed divides by the same count again.
        accumulation_count = self.lightning_module.trainer.accumulate_grad_batches
        return super().backward(closure_loss * accumulation_count, optimizer, *args, **kwargs)

    def load_checkpoint(self, checkpoint_path: Any, weights_only: bool | None = None) -> dict[str, Any]:
        """Load `checkpoint_path`, allowing only the classes that DeepSpeed writes. It would unpickle any class."""
        from deepspeed.runtime.fp16.loss_scaler import LossScaler, LossScalerBase
        from deepspeed.runtime.zero.config import ZeroStageEnum
        from deepspeed.utils.tensor_fragment import fragment_address

        allowed_classes = [LossScaler, LossScalerBase, ZeroStageEnum, fragment_address]
        with (
            wrap_checkpoint_errors(checkpoint_path),
            patch.dict(os.environ, TORCH_FORCE_WEIGHTS_ONLY_LOAD="1"),
            torch.serialization.safe_globals(allowed_classes),
        ):
            for shard in Path(checkpoint_path).rglob("*.pt"):
                verify_checksums(shard)
            return super().load_checkpoint(checkpoint_path, weights_only)


class CpuZero2Strategy(Zero2Strategy):
    """Run ZeRO-2 on CPU ranks, which DeepSpeed supports but Lightning's strategy rejects."""

    def __init__(self) -> None:
        os.environ["DS_ACCELERATOR"] = "cpu"
        super().__init__()
        self._process_group_backend = "gloo"

    def setup_environment(self) -> None:
        DDPStrategy.setup_environment(self)

    def setup_distributed(self) -> None:
        reset_seed()
        self.set_world_ranks()
        self._init_deepspeed_distributed()

    def _setup_model_and_optimizer(self, model: Any, optimizer: Any, lr_scheduler: Any = None) -> tuple[Any, Any]:
        import deepspeed

        # Lightning would pass the device's index, and a CPU has none.
        engine, sharded_optimizer, _, _ = deepspeed.initialize(
            config=self.config, model=model, optimizer=optimizer, lr_scheduler=lr_scheduler, dist_init_required=False
        )
        return engine, sharded_optimizer

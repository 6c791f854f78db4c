import pytest
import torch
from models.model_support import build_config, build_example_batch
from support import run_python

from aminoaseed.models.autoencoder import Autoencoder

# Each rank has its own initial weights and its own chain.
TRAINING_SCRIPT = """
import os
import sys
import torch
from lightning import Trainer
from torch.utils.data import DataLoader
from aminoaseed.models.config import OptimizerConfig
from aminoaseed.training.vqvae import VQVAE
from aminoaseed.training.zero2 import CpuZero2Strategy

rank = int(os.environ["RANK"])
directory = sys.argv[1]
configs, batches = torch.load(f"{directory}/inputs.pt", weights_only=False)
for strategy in ("ddp", "zero2"):
    for quantizer, config in configs.items():
        torch.manual_seed(rank)
        module = VQVAE(config, optimizer=OptimizerConfig(lr=0.01, warmup_fraction=0))
        trainer = Trainer(
            accelerator="cpu", devices=2, max_steps=1, limit_val_batches=0, barebones=True,
            use_distributed_sampler=False, strategy=CpuZero2Strategy() if strategy == "zero2" else "ddp",
        )
        trainer.fit(module, DataLoader([batches[rank]], batch_size=None))
        state = {name: tensor.clone() for name, tensor in module.network.state_dict().items()}
        torch.save(state, f"{directory}/{strategy}-{quantizer}-{rank}.pt")
"""


@pytest.mark.slow
def test_ema_and_fsq_stay_equal_across_ranks_under_ddp_and_zero2(tmp_path):
    pytest.importorskip("deepspeed")
    configs = {quantizer: build_config("geometric", quantizer) for quantizer in ("ema", "fsq")}
    configs["ema"].quantizer.options = {"restart_threshold": 0.5}
    batches = [build_example_batch(30), build_example_batch(45)]
    torch.save((configs, batches), tmp_path / "inputs.pt")
    (tmp_path / "train.py").write_text(TRAINING_SCRIPT)
    launcher = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--rdzv-backend=c10d"]
    process = run_python(
        *launcher, "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1", "train.py", ".", cwd=tmp_path
    )
    assert process.returncode == 0, process.stderr[-3000:]

    for quantizer, config in configs.items():
        torch.manual_seed(0)
        network = Autoencoder(config)
        initial_weight = network.encoder.to_latent.weight.detach()
        for strategy in ("ddp", "zero2"):
            first, second = (torch.load(tmp_path / f"{strategy}-{quantizer}-{rank}.pt") for rank in range(2))
            torch.testing.assert_close(first, second, rtol=0, atol=0)
            assert not torch.equal(first["encoder.to_latent.weight"], initial_weight)
            if quantizer == "ema":
                # A code that was not restarted holds the count of both ranks' residues.
                with torch.no_grad():
                    tokens = torch.cat([network.eval()(batch).tokens for batch in batches])
                counts = tokens.bincount()
                assert first["quantizer.average_counts"][counts.argmax()] == pytest.approx(0.01 * int(counts.max()))

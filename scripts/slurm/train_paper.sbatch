#!/usr/bin/env bash
# sbatch scripts/slurm/train_paper.sbatch data.path=STORE run_dir=RUN
# The paper's recipe on 8 GPUs with ZeRO-2. At the time limit it saves a checkpoint; submit the same command to resume.
#SBATCH --job-name=aminoaseed-paper
#SBATCH --nodes=1
#SBATCH --ntasks-per-node=8
#SBATCH --gpus-per-node=8
#SBATCH --cpus-per-task=4
#SBATCH --time=48:00:00
srun python -m aminoaseed.fit --config paper trainer.devices=8 trainer.num_nodes="$SLURM_NNODES" "$@"

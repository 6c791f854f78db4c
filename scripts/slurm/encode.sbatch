#!/usr/bin/env bash
# sbatch scripts/slurm/encode.sbatch INPUT... -o DIRECTORY
# If the time runs out, submit the same command again; the number of nodes may differ.
#SBATCH --job-name=aminoaseed-encode
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=4
#SBATCH --gpus-per-node=4
#SBATCH --cpus-per-task=8
#SBATCH --time=12:00:00
srun aminoaseed encode --workers $((SLURM_CPUS_PER_TASK - 1)) "$@"

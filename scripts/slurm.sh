#!/bin/sh
# Train on a Slurm cluster. Submit it with the environment active, from a shared file system:
#
#     sbatch --nodes=2 --gpus-per-node=8 scripts/slurm.sh --config cnn_te --data /shared/dataset
#
# The run saves and stops two minutes before the job's time limit. A preempted job is queued again.
#
#SBATCH --job-name=mgc
#SBATCH --ntasks-per-node=1
#SBATCH --exclusive
#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --signal=TERM@120
exec srun --cpu-bind=none python -m mgc_jax.main train "$@"

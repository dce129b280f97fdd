#!/bin/bash
#SBATCH --job-name=avdialog
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --gpus-per-node=8
#SBATCH --cpus-per-task=64
#SBATCH --time=04:00:00
#SBATCH --requeue
#
# From the clone, with its environment active:
#   sbatch runners/slurm.sbatch run avi --model MODEL --out SHARED_FOLDER
# A job that is preempted or runs out of time resumes when it is submitted again.
set -euo pipefail

head_node=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | sed -n 1p)

# In Slurm 22.05 to 23.02, srun does not inherit --cpus-per-task, and would give each node one core.
# The single quotes leave SLURM_NODEID for each node to fill in.
# shellcheck disable=SC2016
srun --kill-on-bad-exit --cpus-per-task="$SLURM_CPUS_PER_TASK" \
    bash -c 'exec accelerate launch --machine_rank "$SLURM_NODEID" "$@"' - \
    --config_file runners/accelerate/multi_node.yaml \
    --num_machines "$SLURM_NNODES" \
    --num_processes "$((SLURM_NNODES * ${SLURM_GPUS_PER_NODE##*:}))" \
    --main_process_ip "$head_node" \
    --main_process_port "$((20000 + SLURM_JOB_ID % 10000))" \
    runners/launch.py "$@"

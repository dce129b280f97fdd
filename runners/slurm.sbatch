#!/bin/bash
#SBATCH --job-name=avdialog
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --gpus-per-node=8
#SBATCH --cpus-per-task=64
#SBATCH --time=04:00:00
#SBATCH --signal=TERM@300
#SBATCH --requeue
#SBATCH --open-mode=append
#
# From the clone, with its environment active:
#   sbatch runners/slurm.sbatch run avi --model MODEL --out SHARED_FOLDER
# Five minutes before its time is up, the job keeps the replies in flight and requeues itself.
set -euo pipefail

head_node=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | sed -n 1p)

# Otherwise Accelerate kills the processes 30 s after it has passed the signal on.
export TORCH_ELASTIC_SHUTDOWN_TIMEOUT=280

# On each node: pass SIGTERM on to Accelerate, wait for it, and say so by the exit status.
# The single quotes leave the variables for each node to fill in.
# shellcheck disable=SC2016
node='
accelerate launch --machine_rank "$SLURM_NODEID" "$@" &
launcher=$!
trap "kill -TERM $launcher; trap \"\" TERM; wait $launcher; exit 143" TERM
wait $launcher'

# In Slurm 22.05 to 23.02, srun does not inherit --cpus-per-task, and would give each node one core.
status=0
srun --kill-on-bad-exit --cpus-per-task="$SLURM_CPUS_PER_TASK" \
    bash -c "$node" - \
    --config_file runners/accelerate/multi_node.yaml \
    --num_machines "$SLURM_NNODES" \
    --num_processes "$((SLURM_NNODES * ${SLURM_GPUS_PER_NODE##*:}))" \
    --main_process_ip "$head_node" \
    --main_process_port "$((20000 + SLURM_JOB_ID % 10000))" \
    runners/launch.py "$@" || status=$?

# That signal goes to the nodes alone. `scancel` ends this script too, so it requeues nothing.
if [ "$status" = 143 ] && [ "${SLURM_RESTART_COUNT:-0}" -lt 20 ]; then
    scontrol requeue "$SLURM_JOB_ID"
fi
exit "$status"

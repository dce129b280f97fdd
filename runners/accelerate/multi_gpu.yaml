# One machine, one copy of the model on each GPU. Override with --num_processes.
compute_environment: LOCAL_MACHINE
distributed_type: MULTI_GPU
num_machines: 1
machine_rank: 0
num_processes: 8
gpu_ids: all
# The model file's `dtype` decides precision.
mixed_precision: "no"
use_cpu: false

# Two machines of 8 GPUs. On each, add --machine_rank and --main_process_ip.
# `num_processes` counts all machines. The run's folder must be on a disk that they share.
compute_environment: LOCAL_MACHINE
distributed_type: MULTI_GPU
num_machines: 2
machine_rank: 0
num_processes: 16
gpu_ids: all
main_process_ip: 127.0.0.1
main_process_port: 29500
rdzv_backend: static
same_network: true
mixed_precision: "no"
use_cpu: false

"""The entry point for Accelerate. It takes the arguments of `avdialog`.

    accelerate launch --config_file runners/accelerate/multi_gpu.yaml runners/launch.py run ...

Accelerate starts the processes and gives each its rank. They start no process group: each writes
its own journal, so none can time out waiting for another.
"""

from avdialog.cli import main

if __name__ == "__main__":
    main(distributed=True)

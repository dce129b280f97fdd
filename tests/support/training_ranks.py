"""Two ranks that train with the callback, and each fail once. They write what they saw.

Under torchrun this is one rank. Otherwise it forks into both, to import transformers only once.
"""

import json
import os
import sys
from multiprocessing import get_context
from pathlib import Path

from torch.distributed.fsdp import fully_shard
from transformers import Trainer  # noqa: F401

import avdialog
from avdialog.training import evaluation
from support.training import BRIEF, logged, make_trainer


def main(rank, folder, data, out):
    os.environ.update(RANK=str(rank), LOCAL_RANK=str(rank))
    out, options = Path(out), {"data": data, "model_settings": BRIEF}
    alone = make_trainer(folder, out / "trainer")
    alone.train()

    callback = avdialog.BenchmarkCallback("qa", out / "runs", every=1, **options)
    trainer = make_trainer(folder, out / "trainer", [callback])
    asked, plan_run = [0] * 4, evaluation.plan_run

    def count(module, _, given):
        rows, tokens = given["input_ids"].shape
        if not module.training and tokens > 1:
            asked[trainer.state.global_step - 1] += rows

    def plan(*arguments):
        if (rank, trainer.state.global_step) in ((1, 2), (0, 3)):
            raise OSError("the disk is away")
        return plan_run(*arguments)

    hook = trainer.model.register_forward_pre_hook(count, with_kwargs=True)
    evaluation.plan_run = plan
    trainer.train()
    hook.remove()
    seen = {"with": logged(trainer, "loss"), "without": logged(alone, "loss"), "asked": asked}
    seen["complete"] = logged(trainer, "eval_qa/complete")

    wrapped, calls = (trainer.model_wrapped, trainer.processing_class), []
    assert type(trainer.model_wrapped).__name__ == "DistributedDataParallel"
    if rank == 0:
        avdialog.run("qa", wrapped, out / "alone", **options)
    report = avdialog.run(
        "qa", lambda _: calls.append(1) or "A", out / "function", data=data, distributed=True
    )
    seen |= {"function": report.scalars(), "calls": len(calls)}

    try:
        avdialog.run("qa", (fully_shard(alone.model), wrapped[1]), out / "sharded", **options)
    except avdialog.InputError as error:
        seen["sharded"] = str(error)
    (out / f"{rank}.json").write_text(json.dumps(seen))
    trainer.accelerator.end_training()


if __name__ == "__main__":
    if "RANK" in os.environ:
        main(int(os.environ["RANK"]), *sys.argv[1:])
    else:
        other = get_context("fork").Process(target=main, args=[1, *sys.argv[1:]], daemon=True)
        other.start()
        main(0, *sys.argv[1:])
        other.join()
        sys.exit(other.exitcode)

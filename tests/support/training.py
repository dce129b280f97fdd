"""A tiny model in memory, and a Trainer for it."""

from support.commands import journal

BRIEF = {"max_tokens": 4}


def load(folder, **options):
    from transformers import AutoModelForCausalLM, AutoTokenizer

    model = AutoModelForCausalLM.from_pretrained(folder, **options)
    return model, AutoTokenizer.from_pretrained(folder)


def replies(run):
    return {row["key"]: row["output"]["text"] for row in journal(run / "replies")}


def make_trainer(folder, out, callbacks=(), kind=None, masks=True, **arguments):
    """It draws from every random generator: dropout, shuffling, and a collator that masks."""
    import random

    import numpy as np
    import torch
    from transformers import Trainer, TrainingArguments, set_seed

    def collate(rows):
        tokens = torch.tensor(rows)
        if masks:
            tokens[:, random.randrange(12)] = int(np.random.randint(200))
        return {"input_ids": tokens, "labels": tokens}

    set_seed(0)
    model, tokenizer = load(folder)
    defaults = {"max_steps": 4, "logging_steps": 1, "learning_rate": 0.01, "report_to": "none"}
    defaults |= {"per_device_train_batch_size": 2, "save_strategy": "no", "disable_tqdm": True}
    return (kind or Trainer)(
        model,
        TrainingArguments(str(out), use_cpu=True, **defaults | arguments),
        data_collator=collate,
        train_dataset=[list(range(n, n + 12)) for n in range(16)],
        processing_class=tokenizer,
        callbacks=list(callbacks),
    )


def logged(trainer, name):
    return [(row["step"], row[name]) for row in trainer.state.log_history if name in row]

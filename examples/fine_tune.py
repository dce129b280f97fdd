"""Fine-tune SmolLM2 on a toy task, and log its score on held-out words to TensorBoard.

python fine_tune.py OUT
tensorboard --logdir OUT/trainer
"""

import json
import sys
from pathlib import Path

from peft import LoraConfig, get_peft_model
from transformers import AutoModelForCausalLM, AutoTokenizer, Trainer, TrainingArguments, set_seed

import avdialog

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
SYSTEM = "Which box?"
STEPS, EVERY = 20, 10

# Animals go in box 1, food in 2 and countries in 3. Only training can tell the model so.
TRAINING = [
    "dog horse tiger sheep rabbit whale mouse goat eagle frog camel bear",
    "apple banana grape lemon peach cherry melon plum carrot onion bean potato",
    "France Japan Brazil Egypt Canada India Spain Kenya Norway Peru China Poland",
]
HELD_OUT = [
    "cat lion cow wolf monkey deer fox snake",
    "pear mango strawberry pineapple tomato cabbage lettuce cucumber",
    "Germany Mexico Italy Sweden Nigeria Greece Thailand Russia",
]


def rows(kinds):
    return [
        {"question": word, "answer": str(box)}
        for box, words in enumerate(kinds, 1)
        for word in words.split()
    ]


def main(out):
    out = Path(out)
    out.mkdir(parents=True, exist_ok=True)
    data = out / "held_out.jsonl"
    data.write_text("".join(json.dumps(row) + "\n" for row in rows(HELD_OUT)))

    set_seed(0)
    tokenizer = AutoTokenizer.from_pretrained(MODEL, padding_side="left")
    model = AutoModelForCausalLM.from_pretrained(MODEL, dtype="float32")
    lora = LoraConfig(
        task_type="CAUSAL_LM",
        target_modules=["q_proj", "v_proj", "o_proj", "down_proj"],
        layers_to_transform=list(range(18, 30)),
        lora_alpha=32,
        lora_dropout=0.05,
    )

    def collate(batch):
        """The benchmark's prompt and the reply. Only the number and its end token are learnt."""
        chats = [
            [
                {"role": "system", "content": SYSTEM},
                {"role": "user", "content": row["question"]},
                {"role": "assistant", "content": row["answer"]},
            ]
            for row in batch
        ]
        inputs = tokenizer.apply_chat_template(chats, padding=True, return_tensors="pt")
        inputs = {name: value[:, :-1] for name, value in inputs.items()}  # the closing line break
        return {**inputs, "labels": inputs["input_ids"][:, -3:], "logits_to_keep": 3}

    benchmarks = avdialog.BenchmarkCallback(
        {"boxes": {"benchmark": "qa", "data": data}},
        out / "runs",
        every=EVERY,
        at_start=True,
        settings={"system": SYSTEM, "prompt": "{question}", "answer_as": "count"},
        model_settings={"max_tokens": 2},
    )
    arguments = TrainingArguments(
        str(out / "trainer"),
        max_steps=STEPS,
        per_device_train_batch_size=6,
        learning_rate=3e-3,
        logging_steps=5,
        save_strategy="no",
        remove_unused_columns=False,
        report_to="tensorboard",
    )
    trainer = Trainer(
        get_peft_model(model, lora),
        arguments,
        data_collator=collate,
        train_dataset=rows(TRAINING),
        processing_class=tokenizer,
        callbacks=[benchmarks],
    )
    trainer.train()


if __name__ == "__main__":
    main(*sys.argv[1:])

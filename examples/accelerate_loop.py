"""Evaluate Qwen2.5-Omni on a built dataset of `avi`, with a DataLoader under Accelerate.

accelerate launch accelerate_loop.py Qwen/Qwen2.5-Omni-7B DATA runs/qwen
"""

import sys

import evaluate
import torch
from accelerate import Accelerator
from datasets import concatenate_datasets, get_dataset_config_names, load_dataset
from scipy.signal import resample_poly
from torch.utils.data import DataLoader
from transformers import AutoProcessor, Qwen2_5OmniThinkerForConditionalGeneration

import avdialog

FRAMES, RATE, BATCH, NEW_TOKENS = 16, 16_000, 2, 256


def frames(video):
    """Return the middle frame of each of FRAMES equal parts of a video, and their rate."""
    start, seconds = video.metadata.begin_stream_seconds, video.metadata.duration_seconds
    times = [start + seconds * (number + 0.5) / FRAMES for number in range(FRAMES)]
    return video.get_frames_played_at(times).data, FRAMES / seconds


def samples(sound):
    decoded = sound.get_all_samples()
    return resample_poly(decoded.data.mean(0).numpy(), RATE, decoded.sample_rate)


def chat(row):
    """Return a row's messages, with its media in the order of the dataset's card."""
    media = [("image", image) for image in row["images"]]
    media += [("audio", sound) for sound in row["audios"]]
    media += [("video", row["video"]), ("audio", row["soundtrack"])]
    content = [{"type": kind, kind: value} for kind, value in media if value is not None]
    return [
        {"role": "system", "content": [{"type": "text", "text": row["system"]}]},
        {"role": "user", "content": [*content, {"type": "text", "text": row["prompt"]}]},
    ]


def main(name, data, out):
    accelerator = Accelerator()
    processor = AutoProcessor.from_pretrained(name, padding_side="left")
    model = Qwen2_5OmniThinkerForConditionalGeneration.from_pretrained(name, dtype="auto")
    model.to(accelerator.device)

    def collate(rows):
        chats = [chat(row) for row in rows]
        parts = [part for messages in chats for part in messages[-1]["content"]]
        videos = [frames(part["video"]) for part in parts if "video" in part]
        inputs = processor(
            text=processor.apply_chat_template(chats, add_generation_prompt=True),
            images=[part["image"] for part in parts if "image" in part] or None,
            audio=[samples(part["audio"]) for part in parts if "audio" in part] or None,
            videos=[pictures for pictures, _ in videos] or None,
            padding=True,
            return_tensors="pt",
        )
        if videos:  # the processor takes one rate for a whole batch
            step = processor.video_processor.temporal_patch_size
            inputs["video_second_per_grid"] = torch.tensor([step / fps for _, fps in videos])
        return inputs, [row["reference"] for row in rows]

    with accelerator.main_process_first():
        tasks = [load_dataset(data, task, split="test") for task in get_dataset_config_names(data)]
        rows = concatenate_datasets(tasks).filter(lambda skip: not skip, input_columns="skip")
        metric = evaluate.load(avdialog.metric_path("avi"))

    for inputs, references in accelerator.prepare(DataLoader(rows, BATCH, collate_fn=collate)):
        tokens = model.generate(
            **inputs.to(model.dtype),
            max_new_tokens=NEW_TOKENS,
            do_sample=False,
            eos_token_id=processor.tokenizer.convert_tokens_to_ids("<|im_end|>"),
        )
        new = tokens[:, inputs["input_ids"].shape[1] :]
        replies = processor.batch_decode(new, skip_special_tokens=True)
        pairs = list(zip(replies, references, strict=True))
        # This takes out the rows that were repeated to fill the last batches.
        for reply, reference in accelerator.gather_for_metrics(pairs, use_gather_object=True):
            metric.add(prediction=reply, reference=reference)

    accelerator.end_training()
    if accelerator.is_main_process:
        print(metric.compute(data=data, prompts="dataset", out=out))


if __name__ == "__main__":
    main(*sys.argv[1:])

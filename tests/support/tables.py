"""Tables of questions, archives, and scoring and running them."""

import io
import json
import tarfile
import zipfile

import avdialog
from avdialog.benchmarks.registry import make_benchmark, named_benchmark
from avdialog.catalog.loader import open_data
from avdialog.data.items import Item
from support.dialogues import tone

ANIMALS = ["a dog", "a cat", "a crow"]


def sound(number, seconds=0.1):
    return tone(200 + 10 * number, seconds)


def write_rows(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def write_files(folder, files):
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data if isinstance(data, bytes) else json.dumps(data).encode())
    return folder


def animal_rows(count=6, **more):
    return [
        {"question": f"What is sound {n}?", "choices": ANIMALS, "answer": ANIMALS[n % 3]}
        | {name: value(n) for name, value in more.items()}
        for n in range(count)
    ]


def archive(name, files):
    buffer = io.BytesIO()
    if name.endswith(".zip"):
        with zipfile.ZipFile(buffer, "w") as zipped:
            for path, data in files.items():
                zipped.writestr(path, data)
    else:
        with tarfile.open(fileobj=buffer, mode="w" if name.endswith(".tar") else "w:gz") as tar:
            for path, data in files.items():
                info = tarfile.TarInfo(path)
                info.size = len(data)
                tar.addfile(info, io.BytesIO(data))
    return buffer.getvalue()


def opened(data, benchmark="qa", tasks=None, **settings):
    return open_data(make_benchmark(named_benchmark(benchmark), settings), data, tasks)


def media_of(dataset, kind="audio"):
    return [file.read() for item in dataset.items for file in dataset.files(item)[kind]]


def asked(dataset, benchmark, item):
    """All the text that the model is sent."""
    task = make_benchmark(benchmark).get_task(item.task)
    messages = task.messages(
        Item(item.key, item.task, item.group, item.inputs, {}), dataset.files(item)
    )
    return " ".join(part for each in messages for part in each.parts if isinstance(part, str))


def scored(tmp_path, data, replies, benchmark="qa", **options):
    """Score replies that are given by key, or as a list for the ids from 0."""
    pairs = replies.items() if isinstance(replies, dict) else enumerate(replies)
    rows = [{"key" if isinstance(name, str) else "id": name, "reply": r} for name, r in pairs]
    file = write_rows(tmp_path / "replies" / "replies.jsonl", rows)
    return avdialog.score(benchmark, data, file, **options)


def letter(item):
    return "ABCDEFGH"[item.hidden["right"][0]]

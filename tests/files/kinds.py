"""Each kind of file that a user writes: a sample, its place in a folder, and what is read."""

import shutil
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple

from avdialog.annotation.cases import RatingScale, read_ratings
from avdialog.base.errors import InputError, MediaError
from avdialog.base.imports import import_python_file
from avdialog.base.paths import bundled_dir
from avdialog.benchmarks.avi.prompts import read_prompts
from avdialog.benchmarks.multi.prompts import MultiPrompts
from avdialog.benchmarks.partner.data.rows import source_video
from avdialog.benchmarks.registry import make_benchmark
from avdialog.benchmarks.streams import fdb
from avdialog.data.dataset import resolve_media_file
from avdialog.data.items import Item
from avdialog.judging.human_ratings import CaseId, rater_key
from avdialog.judging.rubric import read_rubric
from avdialog.mining.diarize import read_rttm
from avdialog.mining.source import read_inputs
from avdialog.models.registry import read_settings
from avdialog.protocols.dialogue.voice import UserVoice
from support.dialogues import tone

SAMPLES = Path(__file__).with_name("samples")
LEVELS = "levels/sensation/ASQA/data.json"
_benchmark = cache(make_benchmark)


class Kind(NamedTuple):
    place: str
    #: Given the folder and the file.
    read: Callable[[Path, Path], object]
    #: The samples that it needs beside it, by place.
    beside: tuple[tuple[str, str], ...] = ()


def stage(root, sample):
    """Lay out a sample with its media, and return its path."""
    kind = KINDS[sample]
    for place, name in ((kind.place, sample), *kind.beside):
        (root / place).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(SAMPLES / name, root / place)
    media = (root / kind.place).parent / "input"
    media.mkdir(exist_ok=True)
    for number, name in enumerate(("a", "b", "café 你好"), 2):
        for suffix in (".wav", ".mp4"):
            (media / f"{name}{suffix}").write_bytes(tone(110 * number, 0.01))
    if sample == "fdb_labels.json":
        (media.parent / "input.wav").write_bytes(tone(220, 3, 4000))
    return root / kind.place


def _items(name, root, path):
    benchmark = _benchmark(name)
    if not benchmark.bound_format.is_layout(root):
        raise InputError("no layout")
    dataset = benchmark.bound_format.read_layout(root, benchmark.task_names).require_valid()
    try:
        if name == "partner":
            files = [resolve_media_file(root, source_video(item)) for item in dataset.items]
        else:
            files = [f for i in dataset.items for some in dataset.files(i).values() for f in some]
        media = [file.content_hash() for file in files]
    except MediaError as error:
        raise InputError(str(error)) from error
    rows = [[i.key, i.group, dict(i.inputs), dict(i.hidden)] for i in dataset.items]
    return rows, media, dataset.source.model_dump()


def _replies(name, root, path):
    benchmark = _benchmark(name)
    dataset = benchmark.bound_format.read_layout(root, benchmark.task_names).require_valid()
    given = path.parent if path.stem.lower() in ("predictions", "asqa") else path
    return [
        [line.key, line.output]
        for line in benchmark.bound_format.read_predictions(given, dataset).records
    ]


@cache
def _script(name):
    return import_python_file(bundled_dir("dataset_scripts") / name / f"{name}.py")


def _imported(name, builder, root, path):
    importer = getattr(_script(name), builder)(source=str(path))
    rows = [row for task in importer.subsets() for row in importer.rows(task)]
    return [{**row, "where": None} for row in rows]


def _ratings(root, path):
    items = [Item(f"dialogue/00{n}", "dialogue", "", {}, {}) for n in range(2)]
    cases = dict.fromkeys(CaseId("text", item.key, "", "whole") for item in items)
    scales = {"text": RatingScale("text@1#0", ("noticing", "cause", "support"))}
    votes, _ = read_ratings(path, items, cases, scales)
    return [[rater_key(vote.rater), *vote.place, vote.criterion, vote.score] for vote in votes]


def _bank(root, path):
    return UserVoice(lambda: SimpleNamespace(clones=True, name="mine"), str(path)).label


def _videos(root, path):
    return [
        [Path(e.path).read_bytes().hex()[88:120], e.licence, e.topic, e.lang]
        for e in read_inputs(str(path)).entries
    ]


def _model(root, path):
    return read_settings(path).model_dump(mode="json")


def _avi_prompts(root, path):
    return read_prompts(str(path)).model_dump()


def _rows(name):
    return Kind("items.jsonl", partial(_items, name))


def _predictions(name):
    items = (("items.jsonl", f"{name}_items.jsonl"),)
    return Kind("predictions.jsonl", partial(_replies, name), items)


_WITH_ROWS = ("multi", "partner", "dive", "turn_taking")
_AVI = ((LEVELS, "avi_data.json"),)
KINDS = {
    "avi_slots.json": Kind("tasks/ASQA.json", partial(_replies, "avi"), _AVI),
    "avi_keyed.jsonl": Kind("replies.jsonl", partial(_replies, "avi"), _AVI),
    **{f"{name}_pred.jsonl": _predictions(name) for name in _WITH_ROWS},
    "fdb_output.json": Kind("output.json", lambda root, path: fdb.read_chunks(path)),
    "avi_data.json": Kind(LEVELS, partial(_items, "avi")),
    **{f"{name}_items.jsonl": _rows(name) for name in _WITH_ROWS},
    "fdb_labels.json": Kind("pauses/1/pause.json", partial(_items, "dive")),
    "source.json": Kind(
        "source.json", partial(_items, "dive"), (("items.jsonl", "dive_items.jsonl"),)
    ),
    "ratings.csv": Kind("ratings.csv", _ratings),
    "labels.csv": Kind("labels.csv", partial(_imported, "multi_csv", "MultiCsv")),
    "nvspeech.csv": Kind("tags.csv", partial(_imported, "multi_nvspeech", "MultiNvSpeech")),
    "bank.csv": Kind("bank.csv", _bank),
    "videos.csv": Kind("videos.csv", _videos),
    "talk.rttm": Kind("talk.rttm", lambda root, path: read_rttm(path, "talk", 10)),
    "topics.toml": Kind("topics.toml", lambda root, path: read_inputs(str(path)).searches),
    "model.toml": Kind("model.toml", _model),
    "model_hf.toml": Kind("model.toml", _model),
    "prompts.toml": Kind(
        "prompts.toml", lambda root, path: [*map(MultiPrompts(str(path)).words, ("en", "zh"))]
    ),
    "avi_prompts.toml": Kind("prompts.toml", _avi_prompts),
    "avi_prompts.json": Kind("prompts.json", _avi_prompts),
    "rubric.toml": Kind("rubric.toml", lambda root, path: read_rubric(path).model_dump()),
}

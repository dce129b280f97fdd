"""A mining folder with three items, and a curator's calls to its review page."""

from avdialog.benchmarks.registry import make_benchmark
from avdialog.catalog.loader import open_data
from avdialog.media.files import MediaFile
from avdialog.mining.folder import MiningFolder
from avdialog.mining.records import InputEntry, MiningManifest, file_stamp
from avdialog.mining.review_page import MiningReview, page_calls
from avdialog.runs.journal import JournalRecord

MARKUP = "<img src=x><b>bold</b> ${1 + 1} {{two}} 标题"
SAID = ["Look at this.", MARKUP, "Which one moved?", "The red one did.", "It is gone now."]


def make_mine(folder, video, persona="A host."):
    """Three items, from planted results of stages 1 to 5. The last has a doubt."""
    entry = InputEntry(
        name=video.name, origin="", path=str(video), licence="CC BY 4.0", stamp=file_stamp(video)
    )
    recipes = {"listen": "", "contrast": persona}
    mine = MiningFolder(folder, MiningManifest(entries=[entry], recipes=recipes))
    mine.save()
    turns = [
        {"speaker": "AB"[n % 2], "start": n + 0.2, "end": n + 0.8, "text": text}
        for n, text in enumerate(SAID)
    ]
    sha256 = MediaFile(video.name, video).content_hash()
    outputs = {
        "source": {
            "duration": 10,
            "pixels": 1,
            "sha256": sha256,
            "outline": [0],
            "stamp": entry.stamp,
        },
        "listen": {"lang": "en", "facts": {"asr": "whisper"}},
        "speakers": {"conversations": [{"turns": turns, "doubts": []}], "facts": {}},
        "filter": {"targets": [2, 3, 4]},
        "contrast": {
            "persona": persona,
            "iq_tags": ["recognition"],
            "evidence": [{"fact": "A red ball rolls.", "time_s": 0.5}],
            "replies": {
                "audio": {"text": MARKUP, "score": 2, "reason": "It names no colour."},
                "audio_video": {"text": "The red one.", "score": 5, "reason": "The same fact."},
            },
            "provenance": {"model": "openai:writer", "judge": "openai:rater"},
        },
    }
    for stage, output in outputs.items():
        for number, job in enumerate(task.job for task in mine.pipeline_state().tasks[stage]):
            result = {**output, "doubts": ["A third voice may speak."] * (number == 2)}
            mine.journals[stage].add([JournalRecord(job.item.key, job.variant, output=result)])
        mine.journals[stage].close()
    return mine


def calls_of(mine):
    found = {call.__name__: call for call in page_calls(MiningReview(mine.folder))}
    return lambda name, **asked: found[name]({"rater": "Ana Quist", **asked})


def decide(call, position, reason=None, **edits):
    item = call("show", position=position)["item"]
    fields = {**item["fields"], **edits}
    shown = {name: item[name] for name in ("token", "version", "seen")}
    return call("decide", **shown, reason=reason, fields=fields)


def exported(folder):
    """By the text of its target, each item, on which both readers must agree."""
    from datasets import load_dataset

    cache = str(folder.parent / "datasets-cache")
    rows = load_dataset(str(folder), "next_turn", split="test", cache_dir=cache)
    items = open_data(make_benchmark("partner"), folder, None).items
    assert list(rows["reference"]) == [item.reference() for item in items]
    return {item.hidden["reference"]: item for item in items}

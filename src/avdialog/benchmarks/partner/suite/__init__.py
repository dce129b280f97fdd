"""`partner_open`: two synthetic voices talk over drawn slides, and one asks about a slide."""

from dataclasses import asdict
from typing import Any

from avdialog.benchmarks.partner.suite.script import PartnerRenderer, TwinPair, make_pair

# Raise it with any change to the questions, labels or media that a seed gives.
VERSION = 1
DEFAULT_SEED = 0
NAME = f"partner_open@{VERSION}"
LICENCE = "avdialog evaluation-only terms"


def pairs(task: str, size: int, seed: int) -> list[TwinPair]:
    """Return the first pairs of twin items that reach `size` items."""
    return [make_pair(task, seed, number) for number in range((size + 1) // 2)]


def rows(pair: TwinPair, renderer: PartnerRenderer | None = None) -> list[dict[str, Any]]:
    """Build a pair's rows. A renderer adds their `files` and changes nothing else."""
    videos = renderer.videos(pair) if renderer else []
    all_rows = []
    for number, twin in enumerate(pair.twins):
        identifier = f"{pair.id}-{number}"
        video, audio = (f"{pair.task}/{identifier}.{suffix}" for suffix in ("mp4", "wav"))
        row: dict[str, Any] = {
            "id": identifier,
            "task": pair.task,
            "group_id": pair.id,
            "twin": pair.id,
            "source": NAME,
            "licence": LICENCE,
            "lang": "en",
            "topic": pair.topic,
            "speech": "synthetic",
            "video": video,
            "cut_s": pair.cut,
            "history": [asdict(turn) for turn in pair.turns],
            "role": pair.role,
            "persona": pair.persona,
            "iq_tags": [pair.kind],
            "evidence": [{"fact": fact, "time_s": time} for fact, time in twin.slide.evidence],
            "reference": {"text": twin.reply, "audio": audio},
            "checks": {"accept": list(twin.accept), "reject": list(twin.reject)},
            "provenance": {"labels": "generated", "reference": "scripted"},
        }
        if renderer:
            row["files"] = {video: videos[number], audio: renderer.reply(pair, twin)}
        all_rows.append(row)
    return all_rows

"""`partner_open`: two synthetic voices talk over drawn slides, and one asks about a slide."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from functools import cached_property, partial
from typing import Any

from avdialog.benchmarks.builders.suite import ItemBatch, MediaRecipe, OpenSuite
from avdialog.benchmarks.partner.data.rows import item_files, to_item
from avdialog.benchmarks.partner.suite.script import PartnerRenderer, TwinPair, make_pair
from avdialog.benchmarks.partner.tasks import SCHEMA, TASKS
from avdialog.data.items import Item
from avdialog.media.files import MediaFile

# Raise it with any change to the questions, labels or media that a seed gives.
VERSION = 1
DEFAULT_SEED = 0
NAME = f"partner_open@{VERSION}"
LICENCE = "avdialog evaluation-only terms"
_DRAWN = (
    "Drawn shapes and synthetic speech test grounding and memory, "
    "not faces, real emotion, laughter or human prosody."
)


def pairs(task: str, size: int, seed: int) -> list[TwinPair]:
    """Return the first pairs of twin items that reach `size` items."""
    return [make_pair(task, seed, number) for number in range((size + 1) // 2)]


def rows(pair: TwinPair) -> list[dict[str, Any]]:
    """Build a pair's rows."""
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
        all_rows.append(row)
    return all_rows


class PartnerSuite(OpenSuite):
    """The suite, in pairs of twin items."""

    SCHEMA, VERSION, DEFAULT_SEED = SCHEMA, VERSION, DEFAULT_SEED
    PAPER = "Partner-Bench"
    ITEM_BYTES = 350_000

    def source_fields(self) -> dict[str, Any]:
        return {"notes": (_DRAWN,)}

    def subsets(self) -> dict[str, int]:
        return dict.fromkeys(TASKS, self.size + self.size % 2)

    def batches(self, subset: str) -> Iterator[ItemBatch]:
        renderer = self._renderer
        for pair in pairs(subset, self.size, self.seed):
            items = list(map(to_item, rows(pair)))
            videos = [item.inputs["video"] for item in items]
            replies = [item.hidden["reference_audio"] for item in items]
            # Two recipes, since scoring the real next turn needs no video.
            recipes = [
                MediaRecipe(videos, partial(_cut_videos, renderer, pair, items)),
                MediaRecipe(replies, partial(renderer.replies, pair)),
            ]
            yield ItemBatch(items, recipes)

    @cached_property
    def _renderer(self) -> PartnerRenderer:
        return PartnerRenderer(self.voice)


def _cut_videos(renderer: PartnerRenderer, pair: TwinPair, items: Sequence[Item]) -> list[bytes]:
    """Render a pair's videos, each up to its cut as in any other dataset."""
    return [
        item_files(partial(MediaFile, source=video), item)["video"][0].read()
        for item, video in zip(items, renderer.videos(pair), strict=True)
    ]

"""The conversations of SocialOmni in which someone should speak, as Partner-Bench's items."""

import re
from collections.abc import Iterator, Mapping
from difflib import SequenceMatcher
from functools import cached_property
from typing import Any

from avdialog.base.errors import InputError, first_line
from avdialog.base.unicode_scripts import HAN
from avdialog.benchmarks.partner.data.builder import PartnerBuilder
from avdialog.benchmarks.partner.tasks import NEXT_TURN
from avdialog.benchmarks.recorded.socialomni import SocialOmni
from avdialog.data.data_files import DataFiles
from avdialog.data.dataset import Source
from avdialog.data.table import Table
from avdialog.media.video import probe

_WORD = re.compile(rf"[{HAN}]|[^\W{HAN}]+")
_ROLE = re.compile(r"what (?:should|would|did|does|will) (.+?) (?:say|speak)", re.IGNORECASE)
_UNKNOWN = "(not transcribed)"


class PartnerSocialOmni(PartnerBuilder):
    OPTIONS = frozenset({"source", "size"})

    @cached_property
    def _benchmark(self) -> SocialOmni:
        return SocialOmni(SocialOmni.Settings())

    @cached_property
    def _table(self) -> Table:
        benchmark = self._benchmark
        path = benchmark.bound_format.locate(self.config.source or benchmark.default_data)
        files, name = DataFiles(path, anywhere=True), str(benchmark.keys("how").file)
        if not (file := files.loose(name) or files.packed(name)):
            raise InputError(f"{path} has no {name}.", "give --source SocialOmni's folder.")
        return Table(file, files)

    @cached_property
    def _conversations(self) -> list[Mapping[str, Any]]:
        questions = self._benchmark.questions
        try:
            rows = [row for *_, record in self._table.rows() for row in questions("how", record)]
        except (LookupError, TypeError, AttributeError, ValueError) as error:
            raise InputError(
                f"{self._table.path} is not as SocialOmni has it ({first_line(error)}).",
                "give the file as it was published.",
            ) from error
        return rows[: self.config.size]

    def origin(self) -> Source:
        return Source(
            name="partner_socialomni@1",
            description="SocialOmni's recorded conversations, with Partner-Bench's task",
            credit=f"The videos, moments and real lines are SocialOmni's. {SocialOmni.citation}",
            limits=(
                "SocialOmni gives no speakers or times for earlier turns, so the history is one "
                "turn: its transcript up to the real line. Some scenes have more than two people. "
                "There are no checks, and avdialog tags every item as comprehension."
            ),
            card="partner_bench.md",
            languages=tuple(sorted(set(map(_language, self._conversations)))),
        )

    def subsets(self) -> dict[str, int]:
        return {NEXT_TURN: len(self._conversations)}

    def rows(self, subset: str, /) -> Iterator[dict[str, Any]]:
        for row in self._conversations:
            name, line = f"videos/{row['video_file']}", row["question_2"]["answer"].strip()
            video = self._table.find_media(name).resolved()
            cut = min(row["seconds"], probe(video).duration)
            role = _ROLE.search(row["question_2"]["question"])
            said = _before(line, row.get("full_asr") or "") or _UNKNOWN
            yield {
                "id": row["video_id"],
                "source": "SocialOmni",
                "lang": _language(row),
                "video": name,
                "files": {name: video},
                "cut_s": cut,
                "history": [{"speaker": "everyone so far", "start": 0, "end": cut, "text": said}],
                "role": role[1] if role else row["question_2"]["question"],
                "iq_tags": ["comprehension"],
                "reference": line,
            }


def _language(row: Mapping[str, Any]) -> str:
    return "zh" if re.search(f"[{HAN}]", row["question_2"]["answer"]) else "en"


def _before(line: str, transcript: str) -> str:
    """Return the transcript before the line, which it runs past, or "" if the line is not in it."""
    words = list(_WORD.finditer(transcript))
    wanted = _WORD.findall(line.lower())
    matcher = SequenceMatcher(None, [word[0].lower() for word in words], wanted, autojunk=False)
    match = matcher.find_longest_match()
    if not match.size or match.size < min(4, len(wanted)):
        return ""
    return transcript[: words[max(match.a - match.b, 0)].start()].strip()

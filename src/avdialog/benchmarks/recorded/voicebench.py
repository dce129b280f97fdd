"""VoiceBench's spoken options, and its official reading of a letter."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from avdialog.benchmarks.metric import Summary
from avdialog.benchmarks.recorded.base import RecordedBenchmark
from avdialog.benchmarks.trials import ScoringInputs
from avdialog.data.items import Item
from avdialog.runs.manifest import Manifest
from avdialog.scoring.statistics import Estimate

_OPTION = re.compile(r"^([A-D])\. *(.*)$", re.MULTILINE)
#: Its 200 phrases, condensed. The first kind that a reply has decides, and then the first letter.
_PHRASES = (
    r"(?:答案(?:应该|就)?[是选](?:选项)? ?‘?|answer is:? \*\*|the (?:correct )?answer is )([a-d])",
    r"would (?:select|choose|be) (?:option )?\(?([a-d])|([a-d]) is the best answer|([a-d])是正确",
    r"(?:is|option):?\s+(?:\*\*|\"|')?([a-d])[.,:)\"']|(?:is|be):?\s+\*\*([a-d])\*\*",
    r":\s*\n([a-d])[.,)]|is \(([a-d])\)|is: ([a-d])|is:?\s\\[(\[] ?(?:\\\w+\{)*([a-d])\b",
    *(f" ([a-d])[{mark}]" for mark in ".,:)"),
    r"\*\*([a-d])[.)]|\"([a-d])[.,:\"]|\(([a-d])\)",
    r"^(?:<[123]>\s*)?([a-d])(?:[.,:)]|\Z)",
)


class VoiceBench(RecordedBenchmark):
    evaluate_modules = ("voicebench",)
    official_note = (
        "A reply with no letter is no answer, where the official scorer picks one at random. Its "
        "list of phrases is condensed here, so a wordy reply may be read otherwise."
    )

    def questions(self, task: str, record: Mapping[str, Any]) -> Iterable[Mapping[str, Any]]:
        if not self.definition.tasks[task].choices:
            return [record]
        spoken = dict(_OPTION.findall(record["prompt"]))
        return [{**record, "choices": [spoken.get(letter) or letter for letter in "ABCD"]}]

    def read_official(self, item: Item, reply: str) -> str | None:
        for phrase in _PHRASES:
            if letters := [m[m.lastindex or 0] for m in re.finditer(phrase, reply.lower())]:
                return min(letters).upper()
        return None

    def summarise(self, scores: Mapping[str, Estimate], run: ScoringInputs) -> Summary:
        return {**super().summarise(scores, run), "overall": None}

    def why_undefined(self, task: str, part: str, run: ScoringInputs) -> str | None:
        is_overall = (task, part) == ("", "overall")
        return "four of VoiceBench's subsets are left out" if is_overall else None

    def cautions(self, manifest: Manifest) -> list[str]:
        notes = ["There is no overall score, since four of VoiceBench's subsets are left out."]
        if manifest.assessors:
            notes.append("Its paper averages three verdicts of gpt-4o-mini, in other words.")
        return [*super().cautions(manifest), *notes]

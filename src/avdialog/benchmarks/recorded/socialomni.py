"""SocialOmni's layout and timestamps, its official reading of a letter, and its joint score."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from avdialog.benchmarks.metric import Metric, Summary, rated_metric
from avdialog.benchmarks.recorded.base import RecordedBenchmark
from avdialog.benchmarks.trials import ScoringInputs
from avdialog.data.items import Item
from avdialog.scoring.statistics import Estimate, Statistics, bootstrap_scores, mean_of, ratio

#: The conversations that the paper's third version keeps.
_LAST_VIDEO = 200
_MARKER = r"(?i)<\|im_start\|>\s*assistant\s*\n|(?:^|\n)assistant\s*[\n:]"
_NEXT_TURN = r"(?i)\n(?:user|system|assistant)\s*:?\s*(?:\n|$)|<\|im_(?:end|start)\|>"
_STATED = (r"(?:ANSWER|CORRECT\s+CHOICE)\s*(?:IS|:)?\s*", r"(?:CHOICE|OPTION)\s*", r"\b")


def seconds(timestamp: object) -> float:
    """Read a timestamp. Of three fields, the middle one is the seconds.

    >>> seconds("27"), seconds("01:05"), seconds("00:17:00")
    (27.0, 65.0, 17.0)
    """
    fields = [float(field) for field in str(timestamp).replace("：", ":").split(":")]
    return 60 * fields[0] + fields[1] if len(fields) == 2 else fields[len(fields) // 2]


class SocialOmni(RecordedBenchmark):
    evaluate_modules = ("socialomni",)
    lowest_points = 0
    metrics = (
        rated_metric("quality", "The points of how, where the model also chose to speak", low=0),
        rated_metric(
            "joint", "Quality, times the share of the turns where it rightly spoke", low=0
        ),
        Metric("overall", "The mean of who, when and joint; the paper has none", approximate=True),
    )

    def questions(self, task: str, record: Mapping[str, Any]) -> Iterable[Mapping[str, Any]]:
        if task == "who":
            return [record]
        return [
            {**row, "seconds": seconds(row["question_1"]["timestamp"])}
            for row in record.get("data", [record])
            if int(re.sub(r"\D", "", str(row["video_id"]))) <= _LAST_VIDEO
            and (task == "when" or str(row["question_1"]["correct_answer"]).upper() in ("A", "YES"))
        ]

    def read_official(self, item: Item, reply: str) -> str | None:
        letter, text = "([AB])" if item.task == "when" else "([A-D])", reply.strip()
        if "</think>" in text.lower():
            final = re.split("(?i)</think>", text)[-1]
        elif len(turns := re.split(_MARKER, text)) > 1:
            final = re.split(_NEXT_TURN, turns[-1].strip())[0]
        else:
            final = text[start:] if (start := text.lower().rfind("\nanswer")) >= 0 else text[-1200:]
        patterns = [rf"^{letter}\s*(?:[.):：,，。]|\Z)", *(rf"{cue}{letter}\b" for cue in _STATED)]
        for part in (final.strip().upper(), text[-1200:].upper()):
            if found := next(filter(None, (re.findall(each, part) for each in patterns)), None):
                return str(found[-1])
        words = {"yes": "A", "no": "B"} if item.task == "when" else {}
        return next((words[word] for word in words if word in text.lower()), None)

    def summarise(self, scores: Mapping[str, Estimate], run: ScoringInputs) -> Summary:
        summary: dict[str, Estimate | None] = {metric.name: None for metric in self.metrics}
        if "when" not in scores or "how" not in scores:
            return summary
        lines = Statistics(lambda sums: {"score": ratio(sums["points"], sums["n"])})
        spoken = Statistics(lines.reduce)
        for trial in run.trials:
            when, how = (self.table_task(t).outcomes(run.items[t], trial) for t in ("when", "how"))
            spoke = {o.item.key.partition("/")[2]: o.points > 0 for o in when}
            for outcome in how:
                if (chose := spoke.get(outcome.item.key.partition("/")[2])) is None:
                    continue  # a run with --limit has more lines than YES decisions
                for each in (lines, spoken) if chose else (lines,):
                    each.add(outcome.item.group, {"points": outcome.points * chose})
        for name, each in (("quality", spoken), ("joint", lines)):
            summary[name] = bootstrap_scores(each, name)["score"] if each.groups else None
        summary["overall"] = mean_of({**scores, **summary}, ("who", "when", "joint"))
        return summary

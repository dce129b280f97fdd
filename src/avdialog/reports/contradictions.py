"""The mark on a judged score whose verdicts contradict the items' checks."""

from collections.abc import Callable, Iterator, Mapping

from avdialog.benchmarks.base import Benchmark
from avdialog.benchmarks.trials import ScoringInputs
from avdialog.scoring.contradictions import contradiction

MARK = "!"


def contradicted_scores(
    benchmark: Benchmark, run: ScoringInputs, exists: Callable[[str], bool]
) -> dict[str, list[str]]:
    """Return the findings against each marked score that `exists`, by the score's name."""
    marked: dict[str, list[str]] = {}
    for checked in benchmark.checked_verdicts(run):
        if how := contradiction(checked):
            finding = (
                f"The judge's {checked.verdicts} contradict the items' {checked.checks}: {how}."
            )
            for name in filter(exists, checked.scores):
                marked.setdefault(name, []).append(finding)
    return marked


def distinct_findings(contradicted: Mapping[str, list[str]]) -> list[str]:
    """Return each finding once, however many scores it marks."""
    return list(dict.fromkeys(each for some in contradicted.values() for each in some))


def mark_notes(contradicted: Mapping[str, list[str]]) -> Iterator[str]:
    """Yield the note that explains the mark, if any score has it."""
    if findings := distinct_findings(contradicted):
        yield (
            f'Do not rely on the scores marked "{MARK}", or on their breakdowns. '
            f"{' '.join(findings)} Test the judge with `avdialog doctor --judge M`, and read some "
            "replies, since a check can err too."
        )

"""The stage means, the overall score and the four levels of the paper's taxonomy."""

from collections.abc import Mapping, Sequence

import numpy as np

from avdialog.benchmarks.avi.tasks import STAGES
from avdialog.scoring.statistics import Estimate, ratio

AUDIO_DOMINANT = ("AMIC", "VAR", "AVH")
VISUAL_DOMINANT = ("VMIC", "AVR", "VAH")
#: The official code computes no aggregate, and these three are reconstructions.
APPROXIMATE = ("L2", "L3", "L4")


def aggregates(scores: Mapping[str, Estimate], *, dominant: bool) -> dict[str, Estimate | None]:
    """Return the stage means, overall score and levels L1 to L4; None where a task is missing."""
    found = {stage: _mean(scores, tasks) for stage, tasks in STAGES.items()}
    stages = {stage: mean for stage, mean in found.items() if mean is not None}
    audio, visual = _mean(scores, AUDIO_DOMINANT), _mean(scores, VISUAL_DOMINANT)
    first = _mean(stages, list(STAGES)[:3])
    found |= {"overall": _mean(stages, list(STAGES)), "L1": first} | dict.fromkeys(APPROXIMATE)
    if first is not None and audio is not None and visual is not None:
        found["L2"] = second = _balance(audio, visual) * first
        found["L3"] = third = second * _stage_factor(stages)
        if "sensation" in stages:
            unfamiliar = _balance(scores["ASQA"], scores["VSQA"]) * stages["sensation"]
            found["L4"] = ratio(2 * third * unfamiliar, third + unfamiliar)
    return found | ({"audio_dominant": audio, "visual_dominant": visual} if dominant else {})


def _mean(scores: Mapping[str, Estimate], names: Sequence[str]) -> Estimate | None:
    if any(name not in scores for name in names):
        return None
    mean: Estimate = np.mean([scores[name] for name in names], axis=0)
    return mean


def _balance(first: Estimate, second: Estimate) -> Estimate:
    """Return 1 - |x - y| / (x + y), or 0 when both are 0."""
    return ratio(2 * np.minimum(first, second), first + second)


def _stage_factor(stages: Mapping[str, Estimate]) -> Estimate:
    """Return a penalty below 1 if reasoning exceeds the weaker of the two stages under it."""
    lead = stages["reasoning"] - np.minimum(stages["perception"], stages["understanding"])
    return 1 - 0.5 * ratio(np.maximum(lead, 0), stages["reasoning"])

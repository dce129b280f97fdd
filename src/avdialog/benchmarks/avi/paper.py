"""The paper's tables, and `--paper`: its requirements, published scores and a run's deviations."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from avdialog.base.errors import InputError
from avdialog.benchmarks.avi.data.rows import HUB_ID
from avdialog.benchmarks.avi.judges import FENSE, OFFICIAL_FENSE, REWRITE
from avdialog.benchmarks.avi.prompts import OfficialPrompts, OwnPrompts
from avdialog.benchmarks.avi.tasks import STAGES, TASKS
from avdialog.benchmarks.paper_tables import PaperTable
from avdialog.benchmarks.published import read_published
from avdialog.data.dataset import Dataset
from avdialog.runs.manifest import Manifest

FRAMES = 16
JUDGE = "gemini-2.5-flash"
#: The two differences that do not touch a complete run's exact scores.
FAILED_REQUESTS = (
    "A failed request leaves the run incomplete; the official code scores it as empty."
)
RECONSTRUCTIONS = "L2 to L4 and the two dominant means are reconstructions of the paper's formulas."
_DECODING = ("max_tokens", "temperature", "extra", "max_side", "sample_rate", "mono", "processor")
_PROMPTED = ("AMIC", "VMIC", "AVL", "AVM", "VAR", "AVR", "AVH", "VAH", "AVLG", "AVSQA")
_LEVELS = {"L1": "Task", "L2": "Modality", "L3": "Stage", "L4": "Domain"}
TABLES = (
    PaperTable(
        "Stages and overall",
        {name.capitalize(): name for name in (*STAGES, "overall")},
        "A stage is the mean of its tasks, and Overall the mean of the stages.",
    ),
    PaperTable("Levels L1 to L4", {f"{n} {kind}-Adaptive": n for n, kind in _LEVELS.items()}),
    PaperTable(
        "Tasks",
        {stage.capitalize(): {task: task for task in tasks} for stage, tasks in STAGES.items()},
    ),
)


def missing_requirements(
    dataset: Dataset, prompts: OwnPrompts | OfficialPrompts, has_judge: bool
) -> Iterator[InputError]:
    """Yield an error for each requirement of `--paper` that is not met, except FENSE."""
    if not dataset.source.official:
        yield InputError(
            f"the data is {dataset.source.description}.",
            f"give --data {HUB_ID}, or its levels/ folder with every row.",
        )
    if not isinstance(prompts, OfficialPrompts):
        yield InputError(
            "the prompts are not the official ones.",
            "clone github.com/FudanCVL/AVI-Bench and give the folder to --prompts.",
        )
    elif absent := [
        f"prompt_{task.lower()}"
        for task in _PROMPTED
        if f"prompt_{task.lower()}" not in prompts.constants.get(task, {})
    ]:
        yield InputError(f"the prompts lack {', '.join(absent)}.", "use an unchanged clone.")
    if not has_judge:
        yield InputError(
            "there is no judge to rewrite the replies.", f"add --judge; the paper used {JUDGE}."
        )


def published_scores() -> dict[str, dict[str, float]]:
    """Return the paper's scores, by model and then by task or aggregate."""
    published = read_published(__file__)
    assert published
    rows = published.figures["score"].items()
    return {model: {name: float(value) for name, value in row.items()} for (model, _), row in rows}


def uncovered_tasks(manifest: Manifest) -> list[str]:
    """Return the tasks that a run leaves out, in whole or in part."""
    covered = manifest.data.tasks
    return [t for t in TASKS if t not in covered or covered[t].selected < covered[t].available]


def differences(manifest: Manifest, rules: str) -> Iterator[str]:
    """Yield a sentence for each way in which this run differs from the paper's setup."""
    if rules != "official":
        yield "These scores use the strict rules; the paper's use the official ones."
    if short := uncovered_tasks(manifest):
        yield f"The run does not cover all rows of {', '.join(short)}."
    judge = manifest.assessors.get(REWRITE)
    if judge is None:
        yield "The replies are not rewritten yet."
    elif re.split("[:/]", judge.settings["judge"]["model"].lower())[-1] != JUDGE:
        yield f"The judge is {judge.label}; the paper's is {JUDGE}."
    elif (answers := judge.answers.get("model")) and answers.others:
        yield f"The judge was answered by {' and '.join(answers.others)}; the paper's is {JUDGE}."
    yield "The rewriting prompts are avdialog's own."
    if (fense := manifest.assessors.get(FENSE)) and fense.settings != OFFICIAL_FENSE:
        yield f"AVC is scored with {fense.label}, not with FENSE's own two models."
    for part in manifest.prompts.details.get("lacking", ()) if manifest.prompts else ():
        yield f"The {part} is avdialog's own, since the clone did not give it."
    if manifest.repeats > 1:
        yield f"Scores pool {manifest.repeats} trials; the paper's have one."
    if manifest.model.dropped:
        yield f"The model was not given {' or '.join(manifest.model.dropped)}."
    if ignored := sorted({kind for each in manifest.answers.values() for kind in each.ignored}):
        yield f"The model's server dropped {' and '.join(ignored)}."
    yield from _model_differences(manifest.model.settings)
    yield "Thinking text is removed from replies, and a refusal counts as wrong."
    yield FAILED_REQUESTS
    yield "The data is recognised by its row counts, since the release has no checksums."
    yield RECONSTRUCTIONS


def _model_differences(settings: Mapping[str, Any]) -> Iterator[str]:
    if "answer" in settings:
        yield "The model is a cascade that hears only a transcript."
        settings = settings["answer"]
    video = settings.get("video")
    if video is None:
        yield f"The {FRAMES} frames are the middles of equal parts; the paper's loaders may differ."
    elif video.endswith("frames"):
        yield f"Videos went as {FRAMES} frames and sound; the official API client sends the file."
    else:
        yield f'Videos went as files ("{video}"), of which the server chose the frames.'
    if settings.get("interleave"):
        yield "Each frame was followed by its stretch of the sound; the paper sends them apart."
    given = [name for name in _DECODING if settings.get(name) not in (None, {})]
    if chosen := [name for name in given if settings[name] is not False]:
        yield f"The model file sets {', '.join(chosen)}; the official code sets none."
    if str(settings.get("model")).startswith("hf:") and settings.get("temperature") is None:
        yield "Decoding is greedy; the official code leaves it to each model's defaults."

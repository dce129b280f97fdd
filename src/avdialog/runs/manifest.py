"""A run's manifest, which records the data, model and settings that produced its replies."""

import platform
import sys
from typing import Any, Literal

from pydantic import BaseModel, Field

from avdialog.base.mappings import Difference, differing_values
from avdialog.data.dataset import Source
from avdialog.runs.model_identity import ModelIdentity
from avdialog.version import __version__

FORMAT = 1
ROLE_PATTERN = r"^[a-z][a-z0-9_]{0,39}$"
#: The parts that every signature may have, which no condition or role may therefore be called.
SIGNATURE_PARTS = (
    *("data", "tasks", "repeats", "voice", "prompts"),
    *("dropped", "dropped_by", "failed", "scorer", "code"),
)
_LIBRARIES = ("torch", "torchcodec", "transformers", "sentence_transformers", "PIL", "aiohttp")
Party = Literal["model", "see", "user", "emotion"]


class TaskRecord(BaseModel):
    """One task's fingerprint and item counts in a run."""

    fingerprint: str
    #: How many items the data has, and how many of them the run covers.
    available: int
    selected: int
    #: How many of those also run in the benchmark's arms, if a narrower launch added the arms.
    in_arms: int | None = None
    #: The size and times of the task's Parquet files when they last matched the replies' media.
    checked: str | None = None
    #: In a submission: by input, a digest of all the media that the model was given.
    media: dict[str, str] = Field(default_factory=dict)


class DataRecord(BaseModel):
    """The dataset that a run uses."""

    location: str
    source: Source
    tasks: dict[str, TaskRecord]

    @property
    def fingerprints(self) -> dict[str, str]:
        return {task: record.fingerprint for task, record in self.tasks.items()}


class ModelRecord(BaseModel):
    """The model under test in a run."""

    label: str
    #: The settings that decide replies. For replies made elsewhere, a digest of them.
    settings: dict[str, Any]
    #: What loading revealed, such as the revision of the weights.
    facts: dict[str, Any] = Field(default_factory=dict)
    #: The kinds of media in the items that the model was not given.
    dropped: list[str] = Field(default_factory=list)
    endpoints: list[str] = Field(default_factory=list)
    #: Whether the replies were made elsewhere, so that an absent one is missing, not pending.
    imported: bool = False


class PromptRecord(BaseModel):
    """The name and digest of a run's prompt templates."""

    name: str
    digest: str
    details: dict[str, Any] = Field(default_factory=dict)


class AssessorRecord(BaseModel):
    """A judge, or another assessor, that gives verdicts on a run's replies."""

    label: str
    settings: dict[str, Any]
    #: Its folder under `verdicts/`.
    folder: str
    #: Whether it is a judge, which the user names and pays for.
    judge: bool = False
    #: Why it could not be run, if it could not.
    unavailable: str | None = None
    #: By party, the models that answered, copied from its journal.
    answers: dict[Party, ModelIdentity] = Field(default_factory=dict)


class BenchmarkFile(BaseModel):
    """A benchmark that was given as a file. No command imports Python on a run's word."""

    name: str
    digest: str
    #: The contents of a TOML file, which are no code, so that the run can be scored without it.
    definition: dict[str, Any] | None = None


class Manifest(BaseModel):
    """The contents of a run's `manifest.json`."""

    format: int = FORMAT
    benchmark: str
    benchmark_file: BenchmarkFile | None = None
    #: The benchmark's own settings, such as its rules.
    settings: dict[str, Any]
    data: DataRecord
    model: ModelRecord
    #: How many trials of each item are pooled.
    repeats: int = Field(default=1, ge=1)
    #: None for replies made elsewhere, unless their maker says that it used the dataset's.
    prompts: PromptRecord | None
    #: Other conditions that affect replies, such as the simulated user. The signature names each.
    conditions: dict[str, str] = Field(default_factory=dict)
    #: The latest assessor in each role.
    assessors: dict[str, AssessorRecord] = Field(default_factory=dict)
    versions: dict[str, str] = Field(default_factory=dict)
    #: By party, the models that answered, copied from the journal of replies.
    answers: dict[Party, ModelIdentity] = Field(default_factory=dict)


def library_versions() -> dict[str, str]:
    """Return the versions of Python, avdialog and the libraries that this process has imported."""
    used = {name: str(sys.modules[name].__version__) for name in _LIBRARIES if name in sys.modules}
    return {"avdialog": __version__, "python": platform.python_version(), **used}


def manifest_changes(old: Manifest, new: Manifest) -> list[Difference]:
    """Return each difference between two manifests that would change the replies."""
    shared = [task for task in old.data.tasks if task in new.data.tasks]
    conditions = [name for name in old.conditions if name in new.conditions]

    def reply_settings(manifest: Manifest) -> dict[str, Any]:
        return {
            "benchmark": manifest.benchmark,
            **manifest.model.settings,
            "prompts": manifest.prompts and manifest.prompts.digest,
            "data": {task: manifest.data.tasks[task].fingerprint for task in shared},
            "data source": manifest.data.source.name,
            "voice": manifest.data.source.voice,
            # A condition of some tasks is absent from a launch that has none of them.
            **{name: manifest.conditions[name] for name in conditions},
        }

    return differing_values(reply_settings(old), reply_settings(new))

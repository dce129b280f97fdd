"""The settings of all stages, and digests of those that each stage's results depend on."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, get_origin

from pydantic import BaseModel

from avdialog.base.errors import unknown_name_error
from avdialog.base.validation import validate
from avdialog.base.writers import digest
from avdialog.mining.diarize import SpeakerSettings
from avdialog.mining.models import PROMPTS, RUBRIC
from avdialog.mining.records import (
    CONTRAST,
    FILTER,
    LISTEN,
    SOURCE,
    SPEAKERS,
    MiningManifest,
    PipelineSettings,
)
from avdialog.mining.transcribe import TranscriptionSettings

_SETTINGS_CLASSES = (PipelineSettings, TranscriptionSettings, SpeakerSettings)
#: The version of the video fingerprint. Raising it makes stage 1 probe every video again.
_SOURCE_VERSION = 1


@dataclass(frozen=True)
class MiningSettings:
    """The settings of all stages. Users and the manifest name them in one flat mapping."""

    pipeline: PipelineSettings
    transcription: TranscriptionSettings
    speakers: SpeakerSettings

    def flat(self) -> dict[str, Any]:
        parts = (self.pipeline, self.transcription, self.speakers)
        return {k: v for part in parts for k, v in part.model_dump(mode="json").items()}


def merge_settings(stored: Mapping[str, Any], given: Mapping[str, Any]) -> MiningSettings:
    """Return the folder's `stored` settings, overridden by the `given` ones."""
    fields = {
        name: field for kind in _SETTINGS_CLASSES for name, field in kind.model_fields.items()
    }
    values = dict(stored)
    for name, value in given.items():
        if name not in fields:
            raise unknown_name_error("setting", name, fields)
        if isinstance(value, str) and get_origin(fields[name].annotation) is tuple:
            value = value.replace(",", " ").split()
        values[name] = None if value == "" and fields[name].default is None else value

    def part(kind: type[BaseModel]) -> Any:
        return validate(kind, {k: v for k, v in values.items() if k in kind.model_fields}, "--set")

    return MiningSettings(*(part(kind) for kind in _SETTINGS_CLASSES))


def stage_digests(manifest: MiningManifest, settings: MiningSettings) -> dict[str, str]:
    """Return for each stage a digest of everything that decides its results.

    A setting that is in no digest, such as `min_duration_s`, is applied when results are read.
    """
    own = settings.pipeline
    model = manifest.model and manifest.model.identity
    judge = manifest.judge.identity if manifest.judge else model
    windows = own.window_turns, own.window_chars, own.max_targets
    thresholds = own.min_score, own.min_lead
    prompts = PROMPTS[CONTRAST], PROMPTS["data"]
    dependencies = {
        SOURCE: _SOURCE_VERSION,
        LISTEN: _without_devices(settings.transcription),
        SPEAKERS: _without_devices(settings.speakers),
        FILTER: [model, PROMPTS[FILTER], PROMPTS["data"], windows],
        CONTRAST: [model, judge, *prompts, RUBRIC.label, thresholds, own.max_side],
    }
    return {stage: digest(value) for stage, value in dependencies.items()}


def _without_devices(settings: BaseModel) -> dict[str, Any]:
    values = settings.model_dump(mode="json")
    return {name: values[name] for name in sorted(values) if not name.endswith("device")}

"""The settings of all stages, and digests of those that each stage's results depend on."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, get_origin

from pydantic import BaseModel

from avdialog.base.errors import unknown
from avdialog.base.validation import validate
from avdialog.base.writing import digest
from avdialog.mining.listening import ListeningSettings
from avdialog.mining.prompts import RUBRIC, WORDS
from avdialog.mining.records import (
    CONTRAST,
    FILTER,
    LISTEN,
    SOURCE,
    SPEAKERS,
    Manifest,
    PipelineSettings,
)
from avdialog.mining.speakers import SpeakerSettings

_SETTINGS_CLASSES: tuple[type[BaseModel], ...] = (
    PipelineSettings,
    ListeningSettings,
    SpeakerSettings,
)
#: The version of the video fingerprint. Raising it makes stage 1 probe every video again.
_SOURCE_VERSION = 1


@dataclass(frozen=True)
class MiningSettings:
    """The settings of all stages. Users and the manifest name them in one flat mapping."""

    pipeline: PipelineSettings
    listening: ListeningSettings
    speakers: SpeakerSettings

    def flat(self) -> dict[str, Any]:
        parts = (self.pipeline, self.listening, self.speakers)
        return {k: v for part in parts for k, v in part.model_dump(mode="json").items()}


def settings_from(stored: Mapping[str, Any], given: Mapping[str, Any]) -> MiningSettings:
    """Return the folder's `stored` settings, overridden by the `given` ones."""
    fields = {
        name: field for kind in _SETTINGS_CLASSES for name, field in kind.model_fields.items()
    }
    values = dict(stored)
    for name, value in given.items():
        if name not in fields:
            raise unknown("setting", name, fields)
        if isinstance(value, str) and get_origin(fields[name].annotation) is tuple:
            value = value.replace(",", " ").split()
        values[name] = None if value == "" and fields[name].default is None else value

    def part(kind: type[BaseModel]) -> Any:
        return validate(kind, {k: v for k, v in values.items() if k in kind.model_fields}, "--set")

    return MiningSettings(*map(part, _SETTINGS_CLASSES))


def recipes(manifest: Manifest, settings: MiningSettings) -> dict[str, str]:
    """Return for each stage a digest of everything that decides its results.

    A setting that is in no digest, such as `min_duration_s`, is applied when results are read.
    """
    own = settings.pipeline
    model, judge = (
        each and each.identity for each in (manifest.model, manifest.judge or manifest.model)
    )
    windows = own.window_turns, own.window_chars, own.max_targets
    thresholds = own.min_score, own.min_lead
    dependencies = {
        SOURCE: _SOURCE_VERSION,
        LISTEN: _without_devices(settings.listening),
        SPEAKERS: _without_devices(settings.speakers),
        FILTER: [model, WORDS[FILTER], WORDS["data"], windows],
        CONTRAST: [
            model,
            judge,
            WORDS[CONTRAST],
            WORDS["data"],
            RUBRIC.label,
            thresholds,
            own.max_side,
        ],
    }
    return {stage: digest(value) for stage, value in dependencies.items()}


def _without_devices(settings: BaseModel) -> dict[str, Any]:
    values = settings.model_dump(mode="json")
    return {name: values[name] for name in sorted(values) if not name.endswith("device")}

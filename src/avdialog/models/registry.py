"""Model registry: parses a spec or a model file into settings, and opens the matching adapter."""

import os
import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

from avdialog.base.errors import InputError, unknown_name_error
from avdialog.base.paths import bundled_dir
from avdialog.base.readers import read_toml
from avdialog.base.validation import validate
from avdialog.data.row_reader import normalise_fields
from avdialog.models import settings as kinds
from avdialog.models.base import ModelAdapter
from avdialog.models.live.settings import GeminiLiveSettings, RealtimeSettings
from avdialog.models.settings import ModelSettings

_SCHEMES: dict[str, type[ModelSettings]] = {
    "openai": kinds.OpenAISettings,
    "gemini": kinds.GeminiSettings,
    "realtime": RealtimeSettings,
    "gemini-live": GeminiLiveSettings,
    "hf": kinds.HFSettings,
    "python": kinds.PythonSettings,
    "baseline": kinds.BaselineSettings,
}
FORMS = (
    "openai:NAME",
    "gemini:NAME",
    "realtime:NAME",
    "gemini-live:NAME",
    "hf:ID_OR_PATH",
    "python:MODULE:FACTORY",
    "baseline:random|silent|endless|rhythm@SECONDS|pauses",
    "FILE.toml",
)
_FORMS_HINT = f"one of {', '.join(FORMS)}"
#: The settings that may hold a path.
_PATHS = ("model", "base", "voice")
_SECRET = re.compile(
    r"key|token|(.*_)?(api_?key|(access|auth|api|hf)_token|secret(_key)?|password|authorization)"
)


def model_files() -> dict[str, Path]:
    """Return the model files that ship with avdialog, by name."""
    return {path.stem: path for path in sorted((bundled_dir("runners") / "models").glob("*.toml"))}


def read_settings(model: str | os.PathLike[str]) -> ModelSettings:
    """Read the settings of a spec, a TOML file, or the name of a bundled model file."""
    text = os.fspath(model)
    if text.partition(":")[0] in _SCHEMES:
        return _settings({"model": text}, text)
    path = model_files().get(text, Path(text).expanduser())
    if path.suffix.lower() == ".toml" or path.is_file():
        return _settings(read_toml(path), str(path))
    raise InputError(
        f'"{text}" is not a model.', f"use {_FORMS_HINT}. `avdialog list` names the bundled files."
    )


def open_model(settings: ModelSettings) -> ModelAdapter:
    """Create the adapter for these settings. For a local model this loads the weights."""
    if isinstance(settings, kinds.OpenAISettings):
        from avdialog.models.openai import OpenAIModel

        return OpenAIModel(settings)
    if isinstance(settings, kinds.GeminiSettings):
        from avdialog.models.gemini import GeminiModel

        return GeminiModel(settings)
    if isinstance(settings, RealtimeSettings):
        from avdialog.models.live.model import RealtimeModel

        return RealtimeModel(settings)
    if isinstance(settings, GeminiLiveSettings):
        from avdialog.models.live.model import GeminiLiveModel

        return GeminiLiveModel(settings)
    if isinstance(settings, kinds.HFSettings):
        from avdialog.models.hf import HFModel

        return HFModel(settings)
    if isinstance(settings, kinds.PythonSettings):
        from avdialog.models.python.adapter import PythonModel

        return PythonModel(settings)
    if isinstance(settings, kinds.CascadeSettings):
        from avdialog.models.asr import open_recogniser
        from avdialog.models.cascade import Captioner, Cascade
        from avdialog.models.tts import voice_from

        # The smallest first, so that a mistake is found before large weights are loaded.
        voice = voice_from(settings.speak, f"{settings.label}, [speak]") if settings.speak else None
        recogniser = open_recogniser(settings.hear) if settings.hear else None
        see = settings.see
        captioner = Captioner(open_model(see.captioner), see) if see else None
        return Cascade(open_model(settings.answer), recogniser, voice, captioner)
    from avdialog.models.baseline import open_baseline

    assert isinstance(settings, kinds.BaselineSettings)
    return open_baseline(settings)


def local_version(settings: ModelSettings) -> str | None:
    """Return a hash of the local code or weights that a spec names, without loading them."""
    return "+".join(filter(None, map(_local_version, settings.turn_models))) or None


def _local_version(settings: ModelSettings) -> str | None:
    if isinstance(settings, kinds.PythonSettings):
        from avdialog.models.python.adapter import code_hash

        return code_hash(settings)
    if isinstance(settings, kinds.HFSettings) and Path(settings.target).expanduser().is_dir():
        from avdialog.models.hf import revision

        return revision(settings).partition("+")[0]
    return None


def _settings(values: dict[str, Any], where: str) -> ModelSettings:
    refuse_secrets(values, where)
    values = _normalise_table(values, where)
    spec = values.get("model")
    if spec == "cascade":
        return _cascade_settings(values, where)
    if not isinstance(spec, str):
        raise InputError(
            f'{where}: "model" is missing.', 'add a line such as model = "openai:NAME".'
        )
    scheme, _, target = spec.partition(":")
    if scheme not in _SCHEMES or not target:
        raise InputError(f'{where}: "{spec}" is not a model.', f"use {_FORMS_HINT}.")
    if scheme == "baseline":
        values = _baseline_values(target, values, where)
    return validate(_SCHEMES[scheme], values, where)


def _normalise_table(values: dict[str, Any], where: str) -> dict[str, Any]:
    """Normalise the spelling of keys, and reject a Windows path that was parsed as escapes."""
    try:
        values = normalise_fields(values)
    except InputError as error:
        raise error.at(where) from None
    for table in (values, *(values.get(stage) for stage in ("hear", "speak"))):
        if not isinstance(table, dict):
            continue
        for name, value in table.items():
            if name in _PATHS and isinstance(value, str) and re.search("[\n\r\t]", value):
                raise InputError(
                    f'{where}: in "{name}", a backslash has made a line break or a tab.',
                    "write the path with /, or put it in 'single quotes'.",
                )
    return values


def _baseline_values(target: str, values: dict[str, Any], where: str) -> dict[str, Any]:
    policy, at, period = target.partition("@")
    if policy not in kinds.BaselineSettings.POLICIES:
        raise unknown_name_error("baseline", policy, kinds.BaselineSettings.POLICIES).at(where)
    if bool(at) + ("period" in values) > (policy == "rhythm"):
        raise InputError(
            f"{where}: only baseline:rhythm has a period, and only one.",
            "write it as in baseline:rhythm@5.",
        )
    return {**values, "period": period} if at else values


def _cascade_settings(values: dict[str, Any], where: str) -> ModelSettings:
    from avdialog.models.asr import recogniser_settings

    for name in kinds.STAGES:
        table = values.get(name)
        if (name in values or name == "answer") and not (table and isinstance(table, dict)):
            raise InputError(
                f"{where}: a cascade has no [{name}] table.", f'add [{name}] with its "model".'
            )
    if values.keys().isdisjoint(("see", "hear", "speak")):
        raise InputError(
            f"{where}: a cascade has no [hear] table and no [speak] table, nor a [see] table.",
            'add one with its "model", or use the model under [answer] by itself.',
        )
    stages: dict[str, Any] = {"answer": _stage_settings(values["answer"], f"{where}, [answer]")}
    if "see" in values:
        table, at = dict(values["see"]), f"{where}, [see]"
        prompt = {"prompt": table.pop("prompt")} if "prompt" in table else {}
        stages["see"] = validate(
            kinds.CaptionerSettings, {"captioner": _stage_settings(table, at), **prompt}, at
        )
    if "hear" in values:
        stages["hear"] = recogniser_settings(values["hear"], f"{where}, [hear]")
    return validate(kinds.CascadeSettings, {**values, **stages}, where)


def _stage_settings(values: dict[str, Any], where: str) -> ModelSettings:
    settings = _settings(values, where)
    if not isinstance(settings, kinds.MediaSettings):
        raise InputError(
            f'{where}: "{settings.model}" cannot be a stage of a cascade.', "name a real model."
        )
    return settings


def refuse_secrets(values: dict[str, Any], where: str) -> None:
    """Raise if a table holds an API key or password, which would be saved in the manifest."""
    for name, value in values.items():
        if _SECRET.fullmatch(name.lower().replace("-", "_")):
            raise InputError(
                f'{where}: "{name}" would put a key into the run\'s manifest.',
                'keep the key in an environment variable, and name that with key_env = "NAME".',
            )
        for inner in value if isinstance(value, list) else [value]:
            if isinstance(inner, dict):
                refuse_secrets(inner, where)


def read_spec_table(spec: str, schemes: Collection[str], what: str) -> tuple[dict[str, Any], str]:
    """Return the settings table of a TTS or ASR spec or file, and its name in errors."""
    if spec.partition(":")[0] not in schemes and spec.lower().endswith(".toml"):
        path = Path(spec).expanduser()
        return read_toml(path), str(path)
    return {"model": spec}, f"the {what}"

"""The registry of models, voices and recognisers: parses a spec or a file, and opens its adapter.

Parsing imports no adapter and no plug-in, since a stored run's settings are parsed as well.
"""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from avdialog.base.errors import InputError, unknown_name_error
from avdialog.base.paths import bundled_dir
from avdialog.base.progress import print_status
from avdialog.base.readers import read_toml
from avdialog.base.validation import validate
from avdialog.data.row_reader import normalise_fields
from avdialog.models import settings as kinds
from avdialog.models.asr.settings import OpenAIRecogniserSettings
from avdialog.models.base import ModelAdapter
from avdialog.models.live.settings import GeminiLiveSettings, RealtimeSettings
from avdialog.models.python.factory import (
    code_hash,
    find_plugin,
    make_object,
    package_of,
    plugin_prefixes,
    stated_revision,
)
from avdialog.models.settings import ModelSettings
from avdialog.models.tts import settings as voices

if TYPE_CHECKING:
    from avdialog.models.asr.base import Recogniser
    from avdialog.models.tts.base import TTSEngine, Voice

Role = Literal["model", "voice", "recogniser"]
Settings = TypeVar("Settings", bound=ModelSettings)


@dataclass(frozen=True)
class _Provider:
    """The settings class and the adapter behind one prefix."""

    settings: type[ModelSettings]
    #: The class or function that takes the settings, under `avdialog.models`. Imported on use.
    adapter: str
    #: What follows the prefix and its colon in `avdialog list`. None if nothing may.
    target: str | None = "NAME"


_PROVIDERS: dict[Role, dict[str, _Provider]] = {
    "model": {
        "openai": _Provider(kinds.OpenAISettings, "openai.model:OpenAIModel"),
        "gemini": _Provider(kinds.GeminiSettings, "gemini.model:GeminiModel"),
        "realtime": _Provider(RealtimeSettings, "live.model:RealtimeModel"),
        "gemini-live": _Provider(GeminiLiveSettings, "live.model:GeminiLiveModel"),
        "hf": _Provider(kinds.HFSettings, "hf.model:HFModel", "ID_OR_PATH"),
        "python": _Provider(kinds.PythonSettings, "python.adapter:PythonModel", "MODULE:FACTORY"),
        "baseline": _Provider(
            kinds.BaselineSettings,
            "baseline:BaselineModel",
            "random|silent|endless|rhythm@SECONDS|pauses|yielding|unyielding",
        ),
    },
    "voice": {
        voices.DEFAULT_VOICE: _Provider(voices.VoiceSettings, "tts.default:open_default", None),
        "espeak": _Provider(voices.VoiceSettings, "tts.espeak:open_espeak", None),
        "espeak-ng": _Provider(voices.VoiceSettings, "tts.espeak:open_espeak", None),
        "piper": _Provider(voices.PiperSettings, "tts.piper:Piper", "NAME_OR_PATH"),
        "hf": _Provider(voices.HFVoiceSettings, "tts.hf:HFVoice", "ID_OR_PATH"),
        "openai": _Provider(voices.OpenAIVoiceSettings, "tts.remote:OpenAIVoice", "MODEL"),
        "gemini": _Provider(voices.GeminiVoiceSettings, "tts.remote:GeminiVoice", "MODEL"),
        "python": _Provider(voices.PythonVoiceSettings, "tts.python:PythonVoice", "MODULE:FACTORY"),
    },
    "recogniser": {
        "hf": _Provider(kinds.RecogniserSettings, "asr.whisper:WhisperRecogniser", "ID_OR_PATH"),
        "openai": _Provider(OpenAIRecogniserSettings, "asr.openai:OpenAIRecogniser"),
    },
}
#: The provider of every prefix that another package registers in the group `avdialog.ROLEs`.
_PLUGINS: dict[Role, _Provider] = {
    "model": _Provider(kinds.PluginSettings, "python.adapter:PythonModel"),
    "voice": _Provider(voices.PluginVoiceSettings, "tts.python:PythonVoice"),
    "recogniser": _Provider(kinds.PluginRecogniserSettings, "asr.base:PluginRecogniser"),
}
_EXAMPLES = {"model": "openai:NAME", "voice": "espeak", "recogniser": "hf:openai/whisper-base"}
_LANGUAGE = re.compile(r"[a-z]{2,3}")
#: The settings that may hold a path.
_PATHS = ("model", "base", "voice")
SECRET_NAME = re.compile(
    r"key|token|(.*_)?(api_?key|(access|auth|api|hf)_token|secret(_key)?|password|authorization)"
)


def spec_forms(role: Role) -> list[str]:
    """Return the forms of a spec, with plug-ins' after ours. Warn of each prefix that clashes."""
    forms = [
        f"{prefix}:{provider.target}" if provider.target else prefix
        for prefix, provider in _PROVIDERS[role].items()
    ]
    for prefix in plugin_prefixes(_group(role)):
        try:
            package = package_of(find_plugin(_group(role), prefix))
        except InputError as error:
            print_status(f"warning: {error.problem}")
            continue
        if prefix in _PROVIDERS[role]:
            print_status(
                f'warning: the {role} prefix "{prefix}" is ours, so {package} is not used.'
            )
        else:
            forms.append(f"{prefix}:NAME")
    return [*forms, "FILE.toml"]


def model_files() -> dict[str, Path]:
    """Return the model files that ship with avdialog, by name."""
    return _bundled_files("models")


def voice_files() -> dict[str, Path]:
    """Return the voice files that ship with avdialog, by name."""
    return _bundled_files("voices")


def _bundled_files(folder: str) -> dict[str, Path]:
    return {path.stem: path for path in sorted((bundled_dir("runners") / folder).glob("*.toml"))}


def read_settings(model: str | os.PathLike[str]) -> ModelSettings:
    """Read the settings of a spec, a TOML file, or the name of a bundled model file."""
    return model_settings(*model_table(model))


def model_table(model: str | os.PathLike[str]) -> tuple[dict[str, Any], str]:
    """Return the table of a spec, a TOML file or a bundled model file, and its name in errors."""
    text = os.fspath(model)
    if _find_provider("model", text):
        return {"model": text}, text
    path = model_files().get(text, Path(text).expanduser())
    if path.suffix.lower() == ".toml" or path.is_file():
        return read_toml(path), str(path)
    raise InputError(
        f'"{text}" is not a model.', f"{_model_hint()} `avdialog list` names the bundled files."
    )


def open_model(settings: ModelSettings) -> ModelAdapter:
    """Create the adapter for these settings. For a local model this loads the weights."""
    if isinstance(settings, kinds.HFInMemorySettings):
        from avdialog.models.hf.in_memory import InMemoryModel

        return InMemoryModel(settings)
    if isinstance(settings, kinds.PythonInMemorySettings):
        from avdialog.models.python.adapter import PythonModel

        return PythonModel(settings)
    if not isinstance(settings, kinds.CascadeSettings):
        model: ModelAdapter = _open("model", settings)
        return model
    from avdialog.models.audio.vad import SileroVad
    from avdialog.models.cascade import Captioner, Cascade

    # The smallest first, so that a mistake is found before large weights are loaded.
    vad = SileroVad(settings.listen.threshold) if settings.listen else None
    voice = voice_from(settings.speak, f"{settings.label}, [speak]") if settings.speak else None
    recogniser = open_recogniser(settings.hear) if settings.hear else None
    see = settings.see
    captioner = Captioner(open_model(see.captioner), see) if see else None
    answerer = open_model(settings.answer)
    if not (vad and recogniser and voice):
        return Cascade(answerer, recogniser, voice, captioner)
    from avdialog.models.voice_agent.model import VoiceAgent

    return VoiceAgent(settings, vad, answerer, recogniser, voice, captioner)


def read_recogniser(spec: str) -> ModelSettings:
    """Read the settings of an ASR spec or TOML file, without loading the model."""
    return recogniser_settings(*_read_table("recogniser", spec))


def recogniser_settings(values: dict[str, Any], where: str) -> ModelSettings:
    """Validate a table of ASR settings. `where` names the table in errors."""
    _refuse_secrets(values, where)
    return validate(_provider_of("recogniser", values, where).settings, values, where)


def open_recogniser(settings: ModelSettings) -> "Recogniser":
    """Create the ASR model. For a local one this loads the weights."""
    recogniser: Recogniser = _open("recogniser", settings)
    return recogniser


def open_voice(spec: str, *, check: bool = True) -> "Voice":
    """Create the voice of a spec, a TOML file, or the name of a bundled voice file.

    It fails now if its engine is missing. Without `check`, that and the default voice's download
    wait for `Voice.check`, so that a command which needs only its name and languages is spared.
    """
    return voice_from(*_read_table("voice", spec), check=check)


def voice_from(values: dict[str, Any], where: str, *, check: bool = True) -> "Voice":
    """Create the voice of a voice file's table. `where` names the table in errors."""
    from avdialog.models.tts.base import MultilingualVoice
    from avdialog.models.tts.text import base_language

    tables = _voice_tables(values, where)
    engines: dict[str, TTSEngine] = {}
    for lang, settings in tables.items():
        engine = engines[base_language(lang)] = _open("voice", settings)
        if lang and engine.fluency(lang) is None:
            raise InputError(
                f'{where}, [{lang}]: {engine.name} does not speak "{lang}".',
                "name a model of that language.",
            )
        if check:
            engine.check()
    if not any(tables):
        return engines[""]
    name = validate(voices.VoiceSettings, {"model": "", "name": values.get("name")}, where).name
    return MultilingualVoice(name, engines.pop("", None), engines)


def read_voice(spec: str) -> list[ModelSettings]:
    """Read the settings of each engine of a voice's spec or TOML file, without opening any."""
    return voice_settings(*_read_table("voice", spec))


def voice_settings(values: dict[str, Any], where: str) -> list[ModelSettings]:
    """Validate a voice file's table, and return the settings of each of its engines."""
    return list(_voice_tables(values, where).values())


def _voice_tables(values: dict[str, Any], where: str) -> dict[str, ModelSettings]:
    """Return each engine's settings by its language, or by "" for the one that has none."""
    _refuse_secrets(values, where)
    tables = {k: v for k, v in values.items() if _LANGUAGE.fullmatch(k) and isinstance(v, dict)}
    engines = {}
    for lang, table in tables.items():
        kind = _provider_of("voice", table, f"{where}, [{lang}]").settings
        if "languages" in kind.model_fields:
            # A server reads English words in any language's text; a local model may drop them.
            served = issubclass(kind, voices.RemoteVoiceSettings)
            table = {"languages": [lang, "en"] if served else [lang], **table}
        engines[lang] = validate(kind, table, f"{where}, [{lang}]")
    default = {k: v for k, v in values.items() if k not in (*tables, "name")} if tables else values
    if default or not tables:
        engines[""] = validate(_provider_of("voice", default, where).settings, default, where)
    return engines


def local_version(settings: ModelSettings) -> str | None:
    """Return a hash of the local code or weights that a spec names, without loading them."""
    return "+".join(filter(None, map(_local_version, settings.turn_models))) or None


def weights_revision(settings: ModelSettings) -> str | None:
    """Return the revision of a checkpoint or of a user's model, without loading a checkpoint."""
    if isinstance(settings, kinds.InMemorySettings):
        return settings.revision
    if isinstance(settings, kinds.HFSettings):
        from avdialog.models.hf.sources import revision

        return revision(settings)
    if isinstance(settings, kinds.PythonSettings):
        return stated_revision(make_object(settings, streams=True)) or "not stated"
    return None


def _local_version(settings: ModelSettings) -> str | None:
    if isinstance(settings, kinds.PythonSettings):
        return code_hash(settings)
    if isinstance(settings, kinds.HFSettings) and Path(settings.target).expanduser().is_dir():
        from avdialog.models.hf.sources import revision

        return revision(settings).partition("+")[0]
    return None


def _group(role: Role) -> str:
    return f"avdialog.{role}s"


def _find_provider(role: Role, spec: str) -> _Provider | None:
    """Return the provider of a spec's prefix. Ours come first, so no package can replace one."""
    prefix, colon, _ = spec.partition(":")
    if prefix in _PROVIDERS[role]:
        return _PROVIDERS[role][prefix]
    return _PLUGINS[role] if colon and prefix in plugin_prefixes(_group(role)) else None


def _provider_of(role: Role, values: dict[str, Any], where: str) -> _Provider:
    """Return the provider of a table's `model`, or raise if that is no whole spec."""
    spec = values.get("model")
    if not isinstance(spec, str):
        raise InputError(
            f'{where}: "model" is missing.', f'add a line such as model = "{_EXAMPLES[role]}".'
        )
    provider = _find_provider(role, spec)
    if provider and (spec.partition(":")[2].strip() if provider.target else ":" not in spec):
        return provider
    if role == "model":
        raise InputError(f'{where}: "{spec}" is not a model.', _model_hint())
    bundled = list(voice_files()) if role == "voice" and where == "the voice" else []
    raise unknown_name_error(role, spec, [*spec_forms(role), *bundled]).at(where)


def _model_hint() -> str:
    return f"use one of {', '.join(spec_forms('model'))}."


def _open(role: Role, settings: ModelSettings) -> Any:
    provider = _provider_of(role, {"model": settings.model}, f"the {role}")
    return resolve_name(f"avdialog.models.{provider.adapter}")(settings)


def _read_table(role: Role, spec: str) -> tuple[dict[str, Any], str]:
    """Return the settings table of a TTS or ASR spec or file, and its name in errors."""
    if role == "voice" and (bundled := voice_files().get(spec)):
        return read_toml(bundled), str(bundled)
    if spec.lower().endswith(".toml") and not _find_provider(role, spec):
        path = Path(spec).expanduser()
        return read_toml(path), str(path)
    return {"model": spec}, f"the {role}"


def model_settings(values: dict[str, Any], where: str) -> ModelSettings:
    """Validate the table of a model file. `where` names it in errors."""
    _refuse_secrets(values, where)
    values = _normalise_table(values, where)
    if values.get("model") == "cascade":
        return _cascade_settings(values, where)
    kind = _provider_of("model", values, where).settings
    if "listen" in values:
        raise InputError(
            f"{where}: only a cascade has a [listen] table.",
            'put it beside [hear], [answer] and [speak], in a file with model = "cascade".',
        )
    if kind is kinds.BaselineSettings:
        values = _baseline_values(values, where)
    return _validated(kind, values, where)


def table_settings(kind: type[Settings], values: dict[str, Any], where: str) -> Settings:
    """Validate the table of a model file as settings of a known `kind`."""
    _refuse_secrets(values, where)
    return _validated(kind, _normalise_table(values, where), where)


def _validated(kind: type[Settings], values: dict[str, Any], where: str) -> Settings:
    settings = validate(kind, values, where)
    if isinstance(settings, kinds.MediaSettings):
        try:
            settings.check_video_input()
        except InputError as error:
            raise error.at(where) from None
    return settings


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


def _baseline_values(values: dict[str, Any], where: str) -> dict[str, Any]:
    policy, at, period = values["model"].partition(":")[2].partition("@")
    if policy not in kinds.BaselineSettings.POLICIES:
        raise unknown_name_error("baseline", policy, kinds.BaselineSettings.POLICIES).at(where)
    in_table = "period" in values
    if (at and in_table) or ((at or in_table) and policy != "rhythm"):
        raise InputError(
            f"{where}: only baseline:rhythm has a period, and only one.",
            "write it as in baseline:rhythm@5.",
        )
    return {**values, "period": period} if at else values


def _cascade_settings(values: dict[str, Any], where: str) -> ModelSettings:
    for name in kinds.STAGES:
        table = values.get(name)
        if (name in values or name == "answer") and not (table and isinstance(table, dict)):
            raise InputError(
                f"{where}: a cascade has no [{name}] table.", f'add [{name}] with its "model".'
            )
    listen = {"listen": _listen_settings(values, where)} if "listen" in values else {}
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
    cascade = validate(kinds.CascadeSettings, {**values, **stages, **listen}, where)
    _check_stage_inputs(cascade, where)
    return cascade


def _listen_settings(values: dict[str, Any], where: str) -> kinds.ListenSettings:
    if not isinstance(values["listen"], dict):
        raise InputError(
            f'{where}: "listen" is not a table.', "write [listen] on a line of its own."
        )
    if missing := [f"[{name}]" for name in ("hear", "speak") if name not in values]:
        raise InputError(
            f"{where}: a cascade with [listen] needs {' and '.join(missing)}.",
            'add each with its "model", or remove [listen] to have the cascade polled.',
        )
    where += ", [listen]"
    return validate(kinds.ListenSettings, _normalise_table(values["listen"], where), where)


def _check_stage_inputs(cascade: kinds.CascadeSettings, where: str) -> None:
    """Refuse a setting for video in a stage that never gets what it applies to."""
    see, answer = cascade.see, cascade.answer
    if see and see.captioner.interleave:
        raise InputError(
            f'{where}, [see]: a captioner gets no sound to "interleave".', "remove that setting."
        )
    if answer.interleave and (see or cascade.hear):
        what = "frames" if see else "sound"
        raise InputError(
            f"{where}, [answer]: it gets words in place of {what}, so it has nothing to "
            '"interleave".',
            "remove that setting.",
        )
    if see and answer.max_frames:
        raise InputError(
            f'{where}, [answer]: it gets captions and no frames, so "fps" does not apply.',
            'move "fps" and "max_frames" to [see].',
        )


def _stage_settings(values: dict[str, Any], where: str) -> ModelSettings:
    settings = model_settings(values, where)
    if not isinstance(settings, kinds.MediaSettings):
        raise InputError(
            f'{where}: "{settings.model}" cannot be a stage of a cascade.', "name a real model."
        )
    return settings


def _refuse_secrets(values: dict[str, Any], where: str) -> None:
    """Raise if a table holds an API key or password, which would be saved in the manifest."""
    for name, value in values.items():
        if SECRET_NAME.fullmatch(name.lower().replace("-", "_")):
            raise InputError(
                f'{where}: "{name}" would put a key into the run\'s manifest.',
                'keep the key in an environment variable, and name that with key_env = "NAME".',
            )
        for inner in value if isinstance(value, list) else [value]:
            if isinstance(inner, dict):
                _refuse_secrets(inner, where)

"""From what the user typed, a spec or a voice file, to a voice."""

import re
from typing import Any

from avdialog.base.errors import InputError, unknown
from avdialog.base.validation import validate
from avdialog.models.spec import refuse_secrets
from avdialog.models.speech import settings as kinds
from avdialog.models.speech.engine import Engine
from avdialog.models.speech.polyglot import Polyglot
from avdialog.models.speech.text import language
from avdialog.models.speech.voice import Voice
from avdialog.models.tables import table_of

FORMS = (
    "espeak",
    "piper:NAME_OR_PATH",
    "hf:ID_OR_PATH",
    "openai:MODEL",
    "gemini:MODEL",
    "python:MODULE:FACTORY",
    "FILE.toml",
)
_SCHEMES = ("piper", "hf", "openai", "gemini", "python")
_LANGUAGE = re.compile(r"[a-z]{2,3}")


def open_voice(spec: str) -> Voice:
    """Create the voice of a spec or a TOML file, failing now if its engine is missing."""
    return voice_from(*table_of(spec, _SCHEMES, "voice"))


def voice_from(values: dict[str, Any], where: str) -> Voice:
    """Create the voice of a voice file's table. `where` names the table in errors."""
    refuse_secrets(values, where)
    tables = {k: v for k, v in values.items() if _LANGUAGE.fullmatch(k) and isinstance(v, dict)}
    if not tables:
        return _open_engine(values, where)
    default = {key: value for key, value in values.items() if key not in (*tables, "name")}
    name = validate(kinds.VoiceSettings, {"model": "", "name": values.get("name")}, where).name
    engines = {}
    for lang, table in tables.items():
        if str(table.get("model")).startswith(("hf:", "openai:", "gemini:", "python:")):
            # A server reads English words in any language's text; a local model may drop them.
            served = str(table["model"]).startswith(("openai:", "gemini:"))
            table = {"languages": [lang, "en"] if served else [lang], **table}
        engine = engines[language(lang)] = _open_engine(table, f"{where}, [{lang}]")
        if engine.fluency(lang) is None:
            raise InputError(
                f'{where}, [{lang}]: {engine.name} does not speak "{lang}".',
                "name a model of that language.",
            )
    return Polyglot(name, _open_engine(default, where) if default else None, engines)


def _open_engine(values: dict[str, Any], where: str) -> Engine:
    spec = values.get("model")
    if not isinstance(spec, str):
        raise InputError(f'{where}: "model" is missing.', 'add a line such as model = "espeak".')
    if spec in ("espeak", "espeak-ng"):
        from avdialog.models.speech.espeak import Espeak

        voice = Espeak(validate(kinds.VoiceSettings, values, where).voice_name("espeak-ng"))
        voice.check()
        return voice
    scheme, _, target = spec.partition(":")
    if scheme not in _SCHEMES or not target.strip():
        raise unknown("voice", spec, FORMS).at(where)
    if scheme == "piper":
        from avdialog.models.speech.piper import Piper

        return Piper(validate(kinds.PiperSettings, values, where))
    if scheme == "hf":
        from avdialog.models.speech.hf import HFVoice

        return HFVoice(validate(kinds.HFVoiceSettings, values, where))
    if scheme == "python":
        from avdialog.models.speech.python import PythonVoice

        return PythonVoice(validate(kinds.PythonVoiceSettings, values, where))
    if scheme == "gemini":
        from avdialog.models.speech.gemini import GeminiVoice

        return GeminiVoice(validate(kinds.GeminiVoiceSettings, values, where))
    from avdialog.models.speech.openai import OpenAIVoice

    return OpenAIVoice(validate(kinds.OpenAIVoiceSettings, values, where))

"""Text to speech (TTS): opens the `Voice` that a spec or a voice file names."""

import re
from typing import Any

from avdialog.base.errors import InputError, unknown_name_error
from avdialog.base.validation import validate
from avdialog.models.registry import read_spec_table, refuse_secrets
from avdialog.models.tts import settings as kinds
from avdialog.models.tts.base import (
    Fluency,
    MultilingualVoice,
    ReferenceClip,
    TTSEngine,
    UnspeakableError,
    Voice,
)
from avdialog.models.tts.text import base_language, speakable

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

__all__ = [
    "Fluency",
    "ReferenceClip",
    "UnspeakableError",
    "Voice",
    "open_voice",
    "speakable",
    "voice_from",
]


def open_voice(spec: str) -> Voice:
    """Create the voice of a spec or a TOML file, failing now if its engine is missing."""
    return voice_from(*read_spec_table(spec, _SCHEMES, "voice"))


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
        engine = engines[base_language(lang)] = _open_engine(table, f"{where}, [{lang}]")
        if engine.fluency(lang) is None:
            raise InputError(
                f'{where}, [{lang}]: {engine.name} does not speak "{lang}".',
                "name a model of that language.",
            )
    return MultilingualVoice(name, _open_engine(default, where) if default else None, engines)


def _open_engine(values: dict[str, Any], where: str) -> TTSEngine:
    spec = values.get("model")
    if not isinstance(spec, str):
        raise InputError(f'{where}: "model" is missing.', 'add a line such as model = "espeak".')
    if spec in ("espeak", "espeak-ng"):
        from avdialog.models.tts.espeak import Espeak

        voice = Espeak(validate(kinds.VoiceSettings, values, where).voice_name("espeak-ng"))
        voice.check()
        return voice
    scheme, _, target = spec.partition(":")
    if scheme not in _SCHEMES or not target.strip():
        raise unknown_name_error("voice", spec, FORMS).at(where)
    if scheme == "piper":
        from avdialog.models.tts.piper import Piper

        return Piper(validate(kinds.PiperSettings, values, where))
    if scheme == "hf":
        from avdialog.models.tts.hf import HFVoice

        return HFVoice(validate(kinds.HFVoiceSettings, values, where))
    if scheme == "python":
        from avdialog.models.tts.python import PythonVoice

        return PythonVoice(validate(kinds.PythonVoiceSettings, values, where))
    if scheme == "gemini":
        from avdialog.models.tts.remote import GeminiVoice

        return GeminiVoice(validate(kinds.GeminiVoiceSettings, values, where))
    from avdialog.models.tts.remote import OpenAIVoice

    return OpenAIVoice(validate(kinds.OpenAIVoiceSettings, values, where))


# Text to speech: one `Voice` interface, and an adapter for each engine.

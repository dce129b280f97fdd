"""From what the user typed, a spec or a voice file, to a voice."""

from pathlib import Path
from typing import Any

from avdialog.base.errors import InputError, unknown
from avdialog.base.reading import read_toml
from avdialog.base.validation import validate
from avdialog.models.spec import refuse_secrets
from avdialog.models.speech import settings as kinds
from avdialog.models.speech.voice import Voice

FORMS = ("espeak", "piper:NAME_OR_PATH", "hf:ID_OR_PATH", "openai:MODEL", "FILE.toml")
_SCHEMES = ("piper", "hf", "openai")


def open_voice(spec: str) -> Voice:
    """Make the voice of a spec or a TOML file, failing now if its engine is missing."""
    if spec.partition(":")[0] not in _SCHEMES and spec.lower().endswith(".toml"):
        path = Path(spec).expanduser()
        return _open(read_toml(path), str(path))
    return _open({"model": spec}, "the voice")


def _open(values: dict[str, Any], where: str) -> Voice:
    refuse_secrets(values, where)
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
        raise unknown("voice", spec, FORMS)
    if scheme == "piper":
        from avdialog.models.speech.piper import Piper

        return Piper(validate(kinds.PiperSettings, values, where))
    if scheme == "hf":
        from avdialog.models.speech.hf import HFVoice

        return HFVoice(validate(kinds.HFVoiceSettings, values, where))
    from avdialog.models.speech.openai import OpenAIVoice

    return OpenAIVoice(validate(kinds.OpenAIVoiceSettings, values, where))

"""Speech from Piper: neural, and fast on a CPU. Its package is GPL, so it stays optional."""

import hashlib
import json
import re
from pathlib import Path

import numpy as np

from avdialog.base.errors import InputError, UnavailableError, first_line, unknown_name_error
from avdialog.base.imports import require_modules
from avdialog.media.sound import Sound
from avdialog.models.tts.base import PitchShiftedEngine, SpeechRequest
from avdialog.models.tts.settings import PiperSettings
from avdialog.models.tts.text import WritingSystem

_REPOSITORY = "rhasspy/piper-voices"
_NAME = re.compile(r"[a-z]+_[A-Z]+-\w+-(x_low|low|medium|high)")


class Piper(PitchShiftedEngine):
    """A TTS engine that runs a Piper voice from an ONNX file or the Hub."""

    _sets_rate = True

    def __init__(self, settings: PiperSettings) -> None:
        require_modules("piper", "A Piper voice", "piper")
        from piper import PiperVoice

        local = not _NAME.fullmatch(settings.target)
        model, config = _local_files(settings) if local else _download_files(settings)
        try:
            self._voice = PiperVoice.load(model, config)
            stated = json.loads(config.read_bytes()).get("language", {}).get("code")
        except Exception as error:  # ONNX Runtime's errors share no narrower type
            raise InputError(
                f"{settings.target} cannot be loaded as a Piper voice ({first_line(error)}).",
                "download its .onnx and .onnx.json files again.",
            ) from error
        self._languages = (stated or self._voice.config.espeak_voice,)
        version = _digest(model, config) if local else None
        self.name = settings.voice_name(f"piper:{model.stem}", version)
        chosen = settings.voices or range(max(self._voice.config.num_speakers, 1))
        self._ids = [self._speaker_id(voice) for voice in chosen]
        self._speakers = len(self._ids)

    def reads(self, script: WritingSystem, lang: str) -> bool:
        # espeak-ng, which gives most voices their phonemes, turns to English for Latin letters.
        by_espeak = self._voice.config.phoneme_type == "espeak"
        return (script == "latin" and by_espeak) or super().reads(script, lang)

    def _speaker_id(self, voice: str | int) -> int:
        names, count = self._voice.config.speaker_id_map, max(self._voice.config.num_speakers, 1)
        if isinstance(voice, int) and voice < count:
            return voice
        if voice in names:
            return int(names[voice])
        if isinstance(voice, str) and names:
            raise unknown_name_error("Piper speaker", voice, names)
        raise InputError(
            f"{self.name} has no speaker {voice!r}.",
            f'list numbers below {count} in "voices", or remove it.',
        )

    def _synthesise(self, request: SpeechRequest) -> Sound:
        from piper import SynthesisConfig

        options = SynthesisConfig(
            speaker_id=self._ids[request.speaker],
            length_scale=self._voice.config.length_scale / request.rate,
            # Piper's noise cannot be seeded.
            noise_scale=0.0,
            noise_w_scale=0.0,
        )
        chunks = self._voice.synthesize(request.text, options)
        sentences = [chunk.audio_float_array for chunk in chunks]
        samples = np.concatenate([np.zeros(0, np.float32), *sentences])
        return Sound(samples[None], self._voice.config.sample_rate)


def _local_files(settings: PiperSettings) -> tuple[Path, Path]:
    model = Path(settings.target).expanduser()
    if not model.is_file():
        raise InputError(
            f'"{settings.target}" is neither a file nor the name of a Piper voice.',
            "write, say, piper:en_US-ljspeech-medium, or piper:PATH with an .onnx file.",
        )
    if settings.revision:
        raise InputError(f"{model} is a file, so it has no revisions.", 'remove "revision".')
    config = model.with_name(f"{model.name}.json")
    if not config.is_file():
        raise InputError(f"{config}: no such file.", "put it beside the voice's .onnx file.")
    return model, config


def _download_files(settings: PiperSettings) -> tuple[Path, Path]:
    from huggingface_hub import hf_hub_download

    name = settings.target
    file = f"{name.partition('_')[0]}/{name.replace('-', '/')}/{name}.onnx"
    try:
        config, model = (
            Path(hf_hub_download(_REPOSITORY, path, revision=settings.revision))
            for path in (f"{file}.json", file)
        )
    except Exception as error:  # the Hub's, the network's or the disk's
        raise UnavailableError(
            f"the Piper voice {name} cannot be downloaded ({first_line(error)}).",
            f"check the name against {_REPOSITORY} on the Hub, and the connection; "
            "or write piper:PATH with an .onnx file.",
        ) from error
    return model, config


def _digest(*paths: Path) -> str:
    hashes = []
    for path in paths:
        with path.open("rb") as file:
            hashes.append(hashlib.file_digest(file, "sha256").hexdigest())
    return "".join(hashes)

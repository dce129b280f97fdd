"""Speech from Piper's voices, which are neural and fast on a CPU, through ONNX Runtime.

Piper's own package is GPL, so it is imported only for the phonemes that espeak-ng cannot give.
"""

import json
import re
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from avdialog.base.errors import InputError, UnavailableError, first_line, unknown_name_error
from avdialog.base.imports import require_modules
from avdialog.base.readers import file_digest
from avdialog.media.sound import Samples, Sound
from avdialog.models.tts.base import PitchShiftedEngine, SpeechRequest
from avdialog.models.tts.phonemes import sentence_phonemes
from avdialog.models.tts.settings import PiperSettings
from avdialog.models.tts.text import WritingSystem

REPOSITORY = "rhasspy/piper-voices"
_NAME = re.compile(r"[a-z]+_[A-Z]+-\w+-(x_low|low|medium|high)")
_START, _BLANK, _END = "^", "_", "$"
#: Arabic needs its vowels restored first, and espeak-ng 1.51 reads Mandarin's tones as English.
_NOT_BY_ESPEAK = ("ar", "cmn")


class PiperModel:
    """One of Piper's ONNX models and its configuration. Any thread may call it."""

    def __init__(self, model: Path, config: Path, threads: int = 0) -> None:
        """`threads` work on one sentence. 0 is one for each core."""
        import onnxruntime  # type: ignore[import-untyped, unused-ignore]

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        # Callers speak side by side, and spinning threads would take their cores.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        # An arena would keep the memory of the longest sentence, for each model.
        options.enable_cpu_mem_arena = False
        try:
            self._config = stated = json.loads(config.read_bytes())
            self.sample_rate = int(stated["audio"]["sample_rate"])
            self.speakers = max(int(stated["num_speakers"]), 1)
            self.speaker_ids: dict[str, int] = stated.get("speaker_id_map") or {}
            self.by_espeak = stated.get("phoneme_type", "espeak") == "espeak"
            self._espeak_voice = stated["espeak"]["voice"]
            self.language: str = stated.get("language", {}).get("code") or self._espeak_voice
            self._ids = {symbol: list(ids) for symbol, ids in stated["phoneme_id_map"].items()}
            self._length_scale = float(stated.get("inference", {}).get("length_scale", 1))
            self._session = onnxruntime.InferenceSession(
                model, options, providers=["CPUExecutionProvider"]
            )
        except Exception as error:  # ONNX Runtime's errors share no narrower type
            raise InputError(
                f"{model} cannot be loaded as a Piper voice ({first_line(error)}).",
                "download its .onnx and .onnx.json files again.",
            ) from error

    def phoneme_ids(self, text: str) -> list[list[int]]:
        """Return the model's input for each sentence of `text`."""
        if voice := self._piper_phonemiser:
            return [voice.phonemes_to_ids(each) for each in voice.phonemize(text) if each]
        ids = self._ids
        return [
            [n for symbol in _START + each if symbol in ids for n in ids[symbol] + ids[_BLANK]]
            + ids[_END]
            for each in sentence_phonemes(text, self._espeak_voice)
        ]

    def sentences(self, text: str, speaker: int = 0, rate: float = 1.0) -> list[Samples]:
        """Return the sound of each sentence, with its peak at full scale."""
        # No noise, since Piper's cannot be seeded.
        inputs = {"scales": np.array([0, self._length_scale / rate, 0], np.float32)}
        if self.speakers > 1:
            inputs["sid"] = np.array([speaker], np.int64)
        sounds = []
        for ids in self.phoneme_ids(text):
            given = np.array([ids], np.int64), np.array([len(ids)], np.int64)
            feed = {**inputs, "input": given[0], "input_lengths": given[1]}
            samples = self._session.run(None, feed)[0].reshape(1, -1)
            peak = np.abs(samples).max(initial=0)
            sounds.append(samples / peak if peak > 1e-8 else samples)
        return sounds

    @cached_property
    def _piper_phonemiser(self) -> Any:
        """Piper's own front end, or None if espeak-ng gives this model's phonemes."""
        special = self._espeak_voice in _NOT_BY_ESPEAK or self._config.get("vowel_clusters")
        if self.by_espeak and not special:
            return None
        require_modules("piper", f"This Piper voice ({self.language})", "piper")
        from piper import PiperConfig, PiperVoice

        return PiperVoice(self._session, PiperConfig.from_dict(self._config))


class Piper(PitchShiftedEngine):
    """A TTS engine that runs a Piper voice from an ONNX file or the Hub."""

    _sets_rate = True

    def __init__(self, settings: PiperSettings) -> None:
        local = not _NAME.fullmatch(settings.target)
        model, config = _local_files(settings) if local else _download_files(settings)
        self._model = PiperModel(model, config)
        self._languages = (self._model.language,)
        version = file_digest(model) + file_digest(config) if local else None
        self.name = settings.voice_name(f"piper:{model.stem}", version)
        chosen = settings.voices or range(self._model.speakers)
        self._ids = [self._speaker_id(voice) for voice in chosen]
        self._speakers = len(self._ids)

    def check(self) -> None:
        self._model.phoneme_ids("a")

    def reads(self, script: WritingSystem, lang: str) -> bool:
        # espeak-ng, which gives most voices their phonemes, turns to English for Latin letters.
        return (script == "latin" and self._model.by_espeak) or super().reads(script, lang)

    def _speaker_id(self, voice: str | int) -> int:
        names, count = self._model.speaker_ids, self._model.speakers
        if isinstance(voice, int) and voice < count:
            return voice
        if isinstance(voice, str) and voice in names:
            return int(names[voice])
        if isinstance(voice, str) and names:
            raise unknown_name_error("Piper speaker", voice, names)
        raise InputError(
            f"{self.name} has no speaker {voice!r}.",
            f'list numbers below {count} in "voices", or remove it.',
        )

    def _synthesise(self, request: SpeechRequest) -> Sound:
        sentences = self._model.sentences(request.text, self._ids[request.speaker], request.rate)
        return Sound(np.hstack([np.zeros((1, 0), np.float32), *sentences]), self._model.sample_rate)


def hub_path(name: str) -> str:
    """Return where a voice's model is in Piper's repository. Its configuration adds ".json".

    >>> hub_path("en_US-john-medium")
    'en/en_US/john/medium/en_US-john-medium.onnx'
    """
    return f"{name.partition('_')[0]}/{name.replace('-', '/')}/{name}.onnx"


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

    name, file = settings.target, hub_path(settings.target)
    try:
        config, model = (
            Path(hf_hub_download(REPOSITORY, path, revision=settings.revision))
            for path in (f"{file}.json", file)
        )
    except Exception as error:  # the Hub's, the network's or the disk's
        raise UnavailableError(
            f"the Piper voice {name} cannot be downloaded ({first_line(error)}).",
            f"check the name against {REPOSITORY} on the Hub, and the connection; "
            "or write piper:PATH with an .onnx file.",
        ) from error
    return model, config

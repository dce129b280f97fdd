"""Speech recognition with a local Whisper model."""

import asyncio
from collections.abc import Iterator
from typing import Any

import numpy as np

from avdialog.base.errors import InputError, ItemError, first_line, unknown
from avdialog.base.extras import require
from avdialog.base.languages import standard_code
from avdialog.media.audio import Sound
from avdialog.media.loudness import is_near_silence
from avdialog.media.sound import Samples
from avdialog.models.hf.checkpoint import open_checkpoint
from avdialog.models.hf.devices import pick_device
from avdialog.models.hf.worker import Worker
from avdialog.models.settings import RecogniserSettings

# Fast speech needs about 6 tokens a second in English, and over twice that in some scripts.
_TOKENS_PER_SECOND = 15
_SPARE_TOKENS = 16
# The start, language, task and no-timestamps tokens share the decoder's positions.
_PROMPT_TOKENS = 4
# Languages whose code in Whisper is not the standard one.
_WHISPER_CODES = {"jv": "jw", "fil": "tl"}
#: The length of Whisper's input. Some servers silently transcribe only the first window.
WINDOW_SECONDS = 30


class Recogniser:
    """Whisper ASR with greedy decoding, one window at a time. `__init__` loads the model."""

    #: One in the model and one being resampled. More would only wait.
    concurrency = 2

    def __init__(self, settings: RecogniserSettings) -> None:
        require("torch", "Speech recognition", "torch", "transformers", "accelerate")
        checkpoint = open_checkpoint(settings.target, settings.revision)
        if checkpoint.config.model_type != "whisper":
            raise InputError(
                f'{checkpoint.name} is a "{checkpoint.config.model_type}" model, '
                "not a Whisper speech recogniser.",
                "use one such as hf:openai/whisper-base.",
            )
        from transformers import WhisperForConditionalGeneration, WhisperProcessor

        self._checkpoint = checkpoint
        self._revision = checkpoint.revision
        self._processor = checkpoint.load(WhisperProcessor)
        # One precision everywhere, since the device may change when a run resumes.
        self._model = checkpoint.load_weights(
            WhisperForConditionalGeneration, pick_device(settings.device), "float32"
        )
        config = self._model.generation_config
        self._multilingual = getattr(config, "is_multilingual", False)
        self._codes = [t.strip("<|>") for t in config.lang_to_id] if self._multilingual else ["en"]
        self._language = settings.language
        if self._language is not None and self.code_for(self._language) is None:
            raise unknown(f"{checkpoint.name} language", self._language, sorted(self._codes))
        self._worker = Worker(self._model)

    def code_for(self, lang: str) -> str | None:
        """Return this checkpoint's code for a language tag, or None if it lacks the language."""
        return next((code for code in (lang, whisper_code(lang)) if code in self._codes), None)

    async def check(self) -> None:
        """Do nothing: loading the model has already checked it."""

    async def transcribe(self, sound: Sound, lang: str | None = None) -> str:
        """Transcribe audio of any length. A language in the settings overrides `lang`."""
        language = self._language or lang
        code = None if language is None else self.code_for(language)
        if language is not None and code is None:
            raise ItemError(f'{self._checkpoint.name} cannot hear the language "{language}".')
        task = {"task": "transcribe", "language": code} if self._multilingual else {}
        extractor = self._processor.feature_extractor
        rate, longest = extractor.sampling_rate, extractor.n_samples
        try:
            windows = await asyncio.to_thread(audible_windows, sound, rate, longest)
            return await self._worker.run(lambda: self._transcribe(windows, rate, task))
        except (ItemError, InputError):
            raise
        except Exception as error:
            raise ItemError(f"{self._checkpoint.name} failed: {first_line(error)}") from error

    def facts(self) -> dict[str, Any]:
        return {"revision": self._revision, "dtype": "float32"}

    async def close(self) -> None:
        await self._worker.close()

    def _transcribe(self, windows: list[Samples], rate: int, task: dict[str, Any]) -> str:
        extractor = self._processor.feature_extractor
        texts = []
        for window in windows:
            features = extractor(window, sampling_rate=rate, return_tensors="pt").input_features
            tokens = self._generate(len(window) / rate, features.to(self._model.device), **task)
            texts.append(self._processor.decode(tokens, skip_special_tokens=True).strip())
        return " ".join(filter(None, texts))

    def _generate(self, seconds: float, *features: Any, **options: Any) -> Any:
        """Generate the tokens for one window that holds `seconds` of audio."""
        most = self._model.config.max_target_positions - _PROMPT_TOKENS
        return self._model.generate(
            *features,
            do_sample=False,
            num_beams=1,
            max_new_tokens=min(most, _SPARE_TOKENS + round(_TOKENS_PER_SECOND * seconds)),
            return_timestamps=False,
            # Otherwise a stray timestamp token starts another pass, with a new allowance.
            force_unique_generate_call=True,
            **options,
        )[0]


def whisper_code(lang: str) -> str:
    """Return the code by which Whisper, and so most servers, know a language tag.

    >>> [whisper_code(tag) for tag in ("nb-NO", "jv", "fil", "iw", "cmn", "en")]
    ['no', 'jw', 'tl', 'he', 'zh', 'en']
    """
    code = standard_code(lang)
    return _WHISPER_CODES.get(code, code)


def audible_windows(sound: Sound, rate: int, longest: int) -> list[Samples]:
    """Split audio into mono windows at `rate`, without near-silent ones, where ASR hallucinates."""
    windows = split_at_pauses(sound.mono().resampled(rate).samples[0], longest, rate)
    return [window for window in windows if not is_near_silence(window, rate)]


def split_at_pauses(samples: Samples, longest: int, rate: int) -> Iterator[Samples]:
    """Yield pieces of at most `longest` samples, cut at the quietest 0.2 s of their last third.

    Whisper's own long-form decoding follows predicted timestamps, which can skip speech.
    """
    step = rate // 5
    while len(samples) > longest:
        steps = longest // 3 // step
        start = longest - steps * step
        energy = np.square(samples[start:longest]).reshape(steps, step).sum(axis=1)
        cut = start + int(energy.argmin()) * step + step // 2
        yield samples[:cut]
        samples = samples[cut:]
    yield samples

"""ASR with a local Whisper checkpoint, as plain text or with word timestamps.

Word times are ours because transformers' `return_token_timestamps` keeps every attention head,
and its pipeline looped on overlapped speech, for twice the clip's length and 4.9 GB.
"""

import asyncio
import re
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from avdialog.base.errors import InputError, ItemError, unknown_name_error
from avdialog.base.imports import require_modules
from avdialog.base.labels import standard_language_code
from avdialog.base.unicode_scripts import (
    CJK,
    CJK_PUNCTUATION,
    HAN_COMPATIBILITY,
    HAN_PLANES,
    SOUTHEAST_ASIAN,
    TIBETAN,
)
from avdialog.media.sound import Samples, Sound, is_near_silence
from avdialog.models.base import as_item_error
from avdialog.models.hf.checkpoint import open_checkpoint
from avdialog.models.hf.devices import ModelWorker, pick_device
from avdialog.models.loaded import load_once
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

_FRAME_SECONDS = 0.02
# Whisper's authors take a text that compresses better than this for a loop.
_MAX_COMPRESSION_RATIO = 2.4
_LOOP_TOKENS, _LOOP_REPEATS, _LONGEST_PERIOD = 24, 4, 50
# Thai, Lao, Tibetan, Burmese, Khmer, kana and Han, with their punctuation.
_UNSPACED = re.compile(
    f"[{SOUTHEAST_ASIAN}{TIBETAN}{CJK}{CJK_PUNCTUATION}{HAN_COMPATIBILITY}{HAN_PLANES}]"
)


class WhisperRecogniser:
    """Whisper ASR with greedy decoding, one window at a time. `__init__` loads the model."""

    #: One in the model and one being resampled. More would only wait.
    concurrency = 2
    cacheable = True
    is_local = True

    def __init__(self, settings: RecogniserSettings) -> None:
        require_modules("torch", "Speech recognition", "torch", "transformers", "accelerate")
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
        device = pick_device(settings.device)
        load = partial(checkpoint.load_weights, WhisperForConditionalGeneration, device, "float32")
        self._model = load_once(settings.model, (self._revision, device), load)
        config = self._model.generation_config
        self._multilingual = getattr(config, "is_multilingual", False)
        self._codes = [t.strip("<|>") for t in config.lang_to_id] if self._multilingual else ["en"]
        self._language = settings.language
        if self._language is not None and self.code_for(self._language) is None:
            raise unknown_name_error(
                f"{checkpoint.name} language", self._language, sorted(self._codes)
            )
        self._worker = ModelWorker(self._model)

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
        with as_item_error(self._checkpoint.name):
            windows = await asyncio.to_thread(audible_windows, sound, rate, longest)
            return await self._worker.run(lambda: self._transcribe(windows, rate, task))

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
    code = standard_language_code(lang)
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


@dataclass(frozen=True)
class TimedWord:
    """A word with its start and end. In a script without spaces, it is one or a few characters."""

    start: float
    end: float
    text: str


@dataclass(frozen=True)
class EncodedWindow:
    """The encoder's output for one window, shared by language detection, decoding and alignment."""

    states: Any
    length: int
    #: Whether it is near-silence, which raising its level would turn into invented words.
    silent: bool


class WordRecogniser(WhisperRecogniser):
    """Whisper ASR with word timestamps, a window at a time. It blocks, and is not thread-safe."""

    def __init__(self, settings: RecogniserSettings) -> None:
        super().__init__(settings)
        self.codes = self._codes
        self.rate: int = self._processor.feature_extractor.sampling_rate
        #: The samples that one window holds.
        self.longest: int = self._processor.feature_extractor.n_samples
        self._heads = getattr(self._model.generation_config, "alignment_heads", None) or []
        if not self._heads or max(at for at, _ in self._heads) >= self._model.config.decoder_layers:
            raise InputError(
                f'{self._checkpoint.name} has no usable "alignment_heads" to time words with.',
                "copy them into its generation_config.json from the model that it was tuned from.",
            )

    def encode(self, samples: Samples) -> EncodedWindow:
        """Normalise the level of one window, and run the encoder on it."""
        import torch

        level = samples / max(float(np.abs(samples).max()), 1e-4) * 0.9
        features = self._processor.feature_extractor(
            level, sampling_rate=self.rate, return_tensors="pt"
        ).input_features
        with torch.inference_mode():
            states = self._model.model.encoder(features.to(self._model.device))
        return EncodedWindow(states, len(samples), is_near_silence(samples, self.rate))

    def languages(self, window: EncodedWindow) -> dict[str, float]:
        """Return the probability of each language."""
        if not self._multilingual:
            return {"en": 1.0}
        config = self._model.generation_config
        states = self._run_decoder(window, [config.decoder_start_token_id])
        logits = self._model.proj_out(states[0, -1].clone()).detach()
        probabilities = logits[list(config.lang_to_id.values())].softmax(0).tolist()
        return dict(zip(self._codes, probabilities, strict=True))

    def words(self, window: EncodedWindow, lang: str) -> list[TimedWord] | None:
        """Return the window's timed words, or None if Whisper looped or did not stop."""
        import torch

        if window.silent:
            return []

        def looping(ids: Any, scores: Any, **_: Any) -> Any:
            return torch.tensor([ends_in_loop(ids[0].tolist())], device=ids.device)

        task = {"task": "transcribe", "language": lang} if self._multilingual else {}
        tokenizer = self._processor.tokenizer
        tokens = self._generate(
            window.length / self.rate,
            encoder_outputs=window.states,
            stopping_criteria=[looping],
            **task,
        ).tolist()
        if tokens[-1] != tokenizer.eos_token_id:
            return None
        # Every special token has a higher number than the text's.
        text = [token for token in tokens if token < tokenizer.eos_token_id]
        if not text:
            return []
        written = tokenizer.decode(text).encode()
        if len(written) > _MAX_COMPRESSION_RATIO * len(zlib.compress(written)):
            return None
        prompt = tokens[: tokens.index(self._model.generation_config.no_timestamps_token_id) + 1]
        times = first_frames(self._attention(window, prompt, text)) * _FRAME_SECONDS
        return [
            TimedWord(float(times[first]), float(times[last + 1]), word)
            for first, last, word in group_words(list(_characters(text, tokenizer)))
        ]

    def _run_decoder(self, window: EncodedWindow, tokens: list[int]) -> Any:
        import torch

        with torch.inference_mode():
            return self._model.model.decoder(
                input_ids=torch.tensor([tokens], device=self._model.device),
                encoder_hidden_states=window.states.last_hidden_state,
                use_cache=False,
            ).last_hidden_state

    def _attention(self, window: EncodedWindow, prompt: list[int], text: list[int]) -> NDArray[Any]:
        """Return how much each token of `text`, and then its end, attends to each frame.

        `return_token_timestamps` would keep every head of every layer: gigabytes in a large model.
        """
        from scipy.ndimage import median_filter

        layers = self._model.model.decoder.layers
        frames = max(1, round(window.length / self.rate / _FRAME_SECONDS))
        seen: dict[Any, Any] = {}
        with ExitStack() as hooks:
            for at in {at for at, _ in self._heads}:
                for part in (layers[at].encoder_attn.q_proj, layers[at].encoder_attn.k_proj):
                    hooks.enter_context(
                        part.register_forward_hook(lambda of, _, out: seen.update({of: out[0]}))
                    )
            self._run_decoder(window, prompt + text)
        total = np.zeros((len(text) + 1, frames))
        for at, head in self._heads:
            attention = layers[at].encoder_attn
            own = slice(head * attention.head_dim, (head + 1) * attention.head_dim)
            scores = seen[attention.q_proj][:, own] @ seen[attention.k_proj][:frames, own].T
            weights = (scores * attention.head_dim**-0.5).softmax(-1).cpu().numpy()
            weights = (weights - weights.mean(axis=0)) / (weights.std(axis=0) + 1e-9)
            total += median_filter(weights[len(prompt) - 1 :], (1, 7))
        return total


def ends_in_loop(tokens: Sequence[int]) -> bool:
    """Return whether the tokens end in a repeating sequence."""
    for period in range(1, _LONGEST_PERIOD + 1):
        length = max(_LOOP_TOKENS, _LOOP_REPEATS * period)
        if len(tokens) >= length and tokens[-length:-period] == tokens[period - length :]:
            return True
    return False


def first_frames(scores: NDArray[Any]) -> NDArray[np.intp]:
    """Return the column at which each row starts, on the best monotonic alignment path."""
    sums = np.pad(scores.cumsum(axis=1), ((0, 0), (1, 0)))
    entries = np.zeros_like(sums)
    best = sums[0]
    for row in range(1, len(sums)):
        entries[row] = best - sums[row]
        best = np.maximum.accumulate(entries[row]) + sums[row]
    starts, end = np.zeros(len(sums), np.intp), scores.shape[1]
    for row in range(len(sums) - 1, 0, -1):
        starts[row] = end = int(entries[row, : end + 1].argmax())
    return starts


def _characters(tokens: list[int], tokenizer: Any) -> Iterator[tuple[int, int, str]]:
    """Yield each piece's first token, last token and text. A Han character can take 3 tokens."""
    first = 0
    for last in range(len(tokens)):
        text = tokenizer.decode(tokens[first : last + 1], clean_up_tokenization_spaces=False)
        if not text.endswith("\ufffd") or last == len(tokens) - 1:
            yield first, last, text.replace("\ufffd", "")
            first = last + 1


def group_words(pieces: Sequence[tuple[int, int, str]]) -> list[tuple[int, int, str]]:
    """Join pieces into words. Punctuation adds no time to one, since it stands for a pause."""
    words: list[tuple[int, int, str]] = []
    opening = ""
    for first, last, text in pieces:
        if not any(map(str.isalnum, text)):
            if opening or not words or text[:1].isspace():
                opening += text
            else:
                words[-1] = (*words[-1][:2], words[-1][2] + text)
        elif opening or not words or text[0].isspace() or _joins_without_space(words[-1][2], text):
            words.append((first, last, (opening + text).strip()))
            opening = ""
        else:
            words[-1] = (words[-1][0], last, words[-1][2] + text)
    return words


def join_words(texts: Sequence[str]) -> str:
    """Join words, with spaces in the scripts that use them.

    >>> join_words(["Yes,", "two", "苹", "果。"])
    'Yes, two苹果。'
    """
    return "".join(
        text if not at or _joins_without_space(texts[at - 1], text) else f" {text}"
        for at, text in enumerate(texts)
    )


def _joins_without_space(before: str, after: str) -> bool:
    return bool(_UNSPACED.search(before[-1:] + after[:1]))

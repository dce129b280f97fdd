"""Speech from a transformers model, through its text-to-speech pipeline."""

from functools import partial
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np

from avdialog.base.errors import InputError
from avdialog.base.imports import require_modules
from avdialog.media.sound import Sound
from avdialog.models.hf.checkpoint import Checkpoint, open_checkpoint
from avdialog.models.hf.devices import pick_device
from avdialog.models.hf.sources import explain_load_errors
from avdialog.models.loaded import load_once
from avdialog.models.tts.base import PitchShiftedEngine, SpeechRequest
from avdialog.models.tts.settings import HFVoiceSettings

_USE_ANOTHER = "use a model such as hf:facebook/mms-tts-eng."
_RNG_LOCK = Lock()  # torch has one random state for all threads


class HFVoice(PitchShiftedEngine):
    """A TTS engine that runs a transformers checkpoint locally."""

    def __init__(self, settings: HFVoiceSettings) -> None:
        require_modules("torch", "A transformers voice", "torch", "transformers", "accelerate")
        checkpoint = open_checkpoint(settings.target, settings.revision)
        model = Path(checkpoint.name).resolve().name if checkpoint.local else checkpoint.name
        self.name = settings.voice_name(f"hf:{model}", checkpoint.revision)
        self._settings = settings
        self._ids = _speaker_ids(checkpoint, settings.voices)
        self._speakers = len(self._ids) or 1
        self._sets_rate = checkpoint.config.model_type == "vits"
        device = pick_device(settings.device)
        load = partial(_load_pipeline, checkpoint, device)
        self._pipeline = load_once(settings.model, (checkpoint.revision, device), load)
        # An MMS tokenizer names its language.
        stated = getattr(self._pipeline.tokenizer, "language", None)
        self._languages = settings.languages or (stated if isinstance(stated, str) else "en",)

    def _synthesise(self, request: SpeechRequest) -> Sound:
        import torch

        options = dict(self._settings.extra)
        if self._ids:
            options["speaker_id"] = self._ids[request.speaker]
        if self._sets_rate:
            usual = options.get("speaking_rate", self._pipeline.model.config.speaking_rate)
            options["speaking_rate"] = usual * request.rate
        # Seeded for each phrase, so that none depends on those before it.
        gpus = range(torch.cuda.device_count() if torch.cuda.is_available() else 0)
        with _RNG_LOCK, torch.random.fork_rng(devices=gpus):
            torch.manual_seed(self._settings.seed)
            output = self._pipeline(request.text, forward_params=options)
        samples = np.atleast_2d(np.asarray(output["audio"], np.float32))
        return Sound(samples, int(output["sampling_rate"]))


def _speaker_ids(checkpoint: Checkpoint, chosen: tuple[int, ...] | None) -> tuple[int, ...]:
    """Return the speaker ids to use, or none for a model that takes no `speaker_id`."""
    count = getattr(checkpoint.config, "num_speakers", None)
    if chosen and count and max(chosen) >= count:
        raise InputError(
            f"{checkpoint.name} has no speaker {max(chosen)}.",
            f'list numbers below {count} in "voices", or remove it.',
        )
    return chosen or (tuple(range(count)) if count and count > 1 else ())


def _load_pipeline(checkpoint: Checkpoint, device: str) -> Any:
    import transformers as hf

    kind = checkpoint.config.model_type
    if kind == "speecht5":
        raise InputError(
            f"{checkpoint.name} is a SpeechT5 model, which needs a speaker embedding, "
            "and avdialog cannot pass one.",
            _USE_ANOTHER,
        )
    if type(checkpoint.config) in hf.MODEL_FOR_TEXT_TO_WAVEFORM_MAPPING:
        loader = hf.AutoModelForTextToWaveform
    elif type(checkpoint.config) in hf.MODEL_FOR_TEXT_TO_SPECTROGRAM_MAPPING:
        loader = hf.AutoModelForTextToSpectrogram
    else:
        raise InputError(
            f'{checkpoint.name} is a "{kind}" model, which cannot speak.', _USE_ANOTHER
        )
    tokenizer = checkpoint.load(hf.AutoTokenizer)
    processor = checkpoint.load(hf.AutoProcessor)
    model = checkpoint.load_weights(loader, device, "float32")
    with explain_load_errors(checkpoint.name):
        # Some tokenizers import their phonemiser only when they are first used.
        tokenizer("a")
        return hf.TextToAudioPipeline(
            model=model,
            tokenizer=tokenizer,
            processor=processor if isinstance(processor, hf.ProcessorMixin) else None,
            device=None if getattr(model, "hf_device_map", None) else model.device,
        )

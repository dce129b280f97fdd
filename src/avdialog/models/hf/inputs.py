"""Conversion of a conversation with decoded media into a model's input tensors."""

import copy
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
from PIL import Image

from avdialog.base.errors import InputError, first_line
from avdialog.media.sound import Sound
from avdialog.models.base import AUDIO_CUT, MediaKind
from avdialog.models.hf.batching import BatchRow
from avdialog.models.hf.options import split_processor_options
from avdialog.models.hf.talker import is_batch_sensitive, with_frame_rates
from avdialog.models.hf.template import (
    ChatTemplate,
    Conversation,
    DroppedInputError,
    Part,
    find_turn_end,
    parts_of,
    template_source,
    text_part,
)

# Shorter audio comes out of the encoders as no tokens at all.
_SHORTEST_SECONDS = 0.1

NOT_INTERLEAVED = "a soundtrack was sent after its video, because another video had none"


def _frames_as_images(conversation: Conversation) -> Conversation:
    """Replace each video with its frames, each after its time."""

    def spread(part: Part) -> list[Part]:
        if part["type"] != "video":
            return [part]
        parts = [text_part(f"Frames of a video of {part['duration']:.1f} s:")]
        for frame, time in zip(part["video"], part["times"], strict=True):
            parts += [text_part(f"At {time:.2f} s:"), {"type": "image", "image": frame}]
        return parts

    return [
        {**message, "content": [new for part in message["content"] for new in spread(part)]}
        for message in conversation
    ]


def _without_soundtracks(conversation: Conversation) -> Conversation:
    return [
        {**message, "content": [part for part in message["content"] if not part.get("soundtrack")]}
        for message in conversation
    ]


def waveform(part: Part, rate: int) -> Any:
    """Return an audio part as mono samples at `rate`."""
    samples = Sound(part["audio"], part["sampling_rate"]).mono().resampled(rate).samples[0]
    return np.pad(samples, (0, max(0, round(_SHORTEST_SECONDS * rate) - len(samples))))


def frame_rate(video: Part) -> float:
    """Return a video part's sampled frames per second."""
    times = video["times"]
    if times[-1] > times[0]:
        return float((len(times) - 1) / (times[-1] - times[0]))
    return float(len(times) / (video["duration"] or 1))


def _timed_frames(video: Part, group: int) -> tuple[list[Any], Any]:
    """Return the frames, padded to a multiple of `group`, and `VideoMetadata` with their times."""
    from transformers.video_utils import VideoMetadata

    padding = -len(video["video"]) % group
    frames = video["video"] + video["video"][-1:] * padding
    times = video["times"] + video["times"][-1:] * padding
    # Processors find a time as index / fps, so counting milliseconds suits any frame rate.
    return frames, VideoMetadata(
        fps=1000.0,
        frames_indices=[round(time * 1000) for time in times],
        # They find the sampled rate from this.
        total_num_frames=max(1, round(1000 * len(frames) / frame_rate(video))),
        duration=video["duration"],
        width=frames[0].width,
        height=frames[0].height,
    )


class InputBuilder:
    """Builds input tensors from conversations. Like the tokenizer, it is not thread-safe."""

    def __init__(
        self, name: str, processor: Any, config: Any, options: Mapping[str, Any], *, omni: bool
    ) -> None:
        self.tokenizer = getattr(processor, "tokenizer", processor)
        if self.tokenizer.pad_token is None:
            self.tokenizer.pad_token = self.tokenizer.eos_token
        self._name = name
        self._processor = processor
        self._config = config
        self._omni = omni
        self._extractor: Any = getattr(processor, "feature_extractor", None) or getattr(
            processor, "audio_processor", None
        )
        source = template_source(processor, name)
        self._options, variables = split_processor_options(options, processor, source)
        self._template = ChatTemplate(processor, source, variables)
        self.dated = self._template.dated
        #: The marker with which the template ends the model's turn, if it has one.
        self.turn_end = find_turn_end(self._template.finished, self.tokenizer)
        #: For each kind that the processor takes, the tensors that carry it.
        self._features: dict[str, set[str]] = {}

    @property
    def native_video(self) -> bool:
        return "video" in self._features

    @property
    def can_interleave(self) -> bool:
        """Whether it has an audio encoder, and takes frames as images."""
        return self._extractor is not None and "image" in self._features

    def discover(self, wanted: Collection[MediaKind]) -> frozenset[MediaKind]:
        """Return the kinds in `wanted` that reach the model, by trying a sample of each."""
        self._check_builds("text")
        # One processor class can serve checkpoints with and without an encoder.
        sees = getattr(self._config, "vision_config", True) is not None
        hears = getattr(self._config, "audio_config", True) is not None
        if "audio" in wanted and hears and self._extractor is not None:
            self._probe_kind("audio")
        if {"image", "video"} & set(wanted) and sees:
            for kind in ("image", "video"):
                if getattr(self._processor, f"{kind}_processor", None) is not None:
                    self._probe_kind(kind)
        supported = {*self._features, *(["video"] if "image" in self._features else [])}
        return frozenset(kind for kind in wanted if kind in supported)

    def build(self, conversation: Conversation) -> BatchRow:
        """Build one request's tensors. Raise `ItemError` rather than leave any input out."""
        conversation = self._with_supported_video(conversation)
        sounds = parts_of(conversation, "audio")
        videos = parts_of(conversation, "video")
        # Under the `interleave` setting there are no video parts, and the sound is in its place.
        soundtracks = sum(part["soundtrack"] for part in sounds) if self._omni and videos else 0
        # An omni model has one switch for all the videos of a call.
        interleave = 0 < soundtracks == len(videos)
        inputs, prompt = self._process(conversation, self._options, interleave=interleave)
        for kind in ("image", "audio", "video"):
            if parts_of(conversation, kind) and not (
                kind in self._features and self._features[kind] <= set(_features(inputs))
            ):
                raise DroppedInputError(f"the model's processor left out the {kind} input.")
        notes = []
        if soundtracks and not interleave:
            notes.append(NOT_INTERLEAVED)
        if any(self._is_truncated(part) for part in sounds):
            notes.append(AUDIO_CUT)
        return BatchRow(
            inputs, prompt, tuple(notes), alone=is_batch_sensitive(self._config, inputs)
        )

    def _with_supported_video(self, conversation: Conversation) -> Conversation:
        video = self._features.get("video")
        # SmolVLM puts both in `pixel_values`, so that a video would overwrite the images.
        if not video or (
            parts_of(conversation, "image") and video & self._features.get("image", set())
        ):
            return _frames_as_images(conversation)
        return conversation

    def _process(
        self, conversation: Conversation, options: Mapping[str, Any], *, interleave: bool = False
    ) -> tuple[dict[str, Any], str]:
        # `apply_chat_template(tokenize=True)` hears a soundtrack only by opening the file itself.
        prompt, marked = self._template.render(
            _without_soundtracks(conversation) if interleave else conversation
        )
        processor = self._processor
        bos = self.tokenizer.bos_token
        call = {**copy.deepcopy(dict(options)), "text": [prompt], "return_tensors": "pt"}
        if processor is self.tokenizer or (bos and prompt.startswith(bos)):
            call["add_special_tokens"] = False
        if marked:
            call["sanitize_control_tokens"] = True

        if images := parts_of(conversation, "image"):
            call["images"] = [[part["image"] for part in images]]
        if sounds := parts_of(conversation, "audio"):
            rate = self._extractor.sampling_rate
            call |= {"audio": [waveform(s, rate) for s in sounds], "sampling_rate": rate}
        if videos := parts_of(conversation, "video"):
            group = getattr(processor.video_processor, "temporal_patch_size", None) or 1
            timed = [_timed_frames(video, group) for video in videos]
            call["videos"] = [[frames for frames, _ in timed]]
            call["video_metadata"] = [metadata for _, metadata in timed]
            call["do_sample_frames"] = False
        if self._omni:
            processor = with_frame_rates(processor, [frame_rate(video) for video in videos])
        if interleave:
            owners = iter(range(len(videos)))
            call["load_audio_from_video"] = True
            call["audio_from_video_indices"] = [
                next(owners) if part["soundtrack"] else None for part in sounds
            ]
        inputs = dict(processor(**call))
        if interleave:
            inputs["use_audio_in_video"] = True
        return inputs, prompt

    def _is_truncated(self, part: Part) -> bool:
        """Return whether the extractor truncates this audio, so changing its end has no effect.

        Extractors cut, chunk or take any length, and no attribute says which.
        """
        rate, samples = part["sampling_rate"], part["audio"]
        if samples.shape[1] <= rate * min(30, getattr(self._extractor, "chunk_length", None) or 30):
            return False
        tail = rate // 20
        changed = samples.copy()
        changed[:, -tail:] = np.random.default_rng(0).uniform(-1, 1, tail)
        probes = (_probe_conversation({**part, "audio": audio}) for audio in (samples, changed))
        before, after = (_features(self._process(probe, self._options)[0]) for probe in probes)
        return all(before[key].equal(after[key]) for key in before)

    def _probe_kind(self, kind: str) -> None:
        from jinja2 import TemplateError

        try:
            features = set(_features(self._process(_probe_conversation(_sample_part(kind)), {})[0]))
        except (DroppedInputError, TemplateError):
            return
        except Exception as error:
            # Many image models list a video processor that their other parts cannot use.
            if kind == "video" and "image" in self._features:
                return
            raise InputError(
                f"the processor of {self._name} fails on {kind} input ({first_line(error)}).",
                f'correct that, or set "takes" without {kind}.',
            ) from error
        if features:
            self._features[kind] = features
            if self._options:
                self._check_builds(kind)

    def _check_builds(self, kind: str) -> None:
        try:
            self.build(_probe_conversation(_sample_part(kind)))
        except Exception as error:
            raise InputError(
                f"{self._name} cannot build a prompt with {kind} ({first_line(error)}).",
                'check its chat template and the "processor" settings.',
            ) from error


def _features(inputs: Mapping[str, Any]) -> dict[str, Any]:
    """Return the tensors that hold images or audio, as opposed to ids, masks and sizes."""
    import torch

    return {
        key: value
        for key, value in inputs.items()
        if torch.is_tensor(value) and value.is_floating_point() and value.ndim > 1
    }


def _probe_conversation(part: Part) -> Conversation:
    return [{"role": "user", "content": [part, text_part("What is this?")]}]


def _sample_part(kind: str) -> Part:
    image = Image.new("RGB", (256, 64))
    samples: dict[str, Part] = {
        "text": {"text": "Hello."},
        "image": {"image": image},
        "video": {"video": [image, image], "times": [0.5, 1.5], "duration": 2.0},
        "audio": {
            "audio": np.zeros((1, 16_000), np.float32),
            "sampling_rate": 16_000,
            "soundtrack": False,
        },
    }
    return {"type": kind, **samples[kind]}

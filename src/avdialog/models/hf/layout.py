"""Conversion of decoded media into the form that one model takes."""

from typing import Any

import numpy as np

from avdialog.media.audio import Sound
from avdialog.models.hf.template import Conversation, Part, text_part

# Shorter audio comes out of the encoders as no tokens at all.
_SHORTEST_SECONDS = 0.1


def frames_as_images(conversation: Conversation) -> Conversation:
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


def without_soundtracks(conversation: Conversation) -> Conversation:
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


def timed_frames(video: Part, group: int) -> tuple[list[Any], Any]:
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

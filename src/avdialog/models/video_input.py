"""A model's settings for video: the frames that they choose, and what reports say of them."""

from collections.abc import Mapping
from typing import Any

from avdialog.media.sampling import Sampling
from avdialog.media.sound import SoundFormat
from avdialog.models.settings import SERVER_SAMPLED, MediaSettings

FRAMES_OVER_FPS = '"frames" is set, so a video went as a fixed number of frames and not at "fps"'
STREAM_FPS = (
    '"fps" is only a stream\'s rate unless "max_frames" is set, so a video went as a fixed number '
    "of frames"
)


def sampling_of(settings: MediaSettings) -> Sampling:
    """Return which frames a model with these settings is given."""
    return Sampling(
        settings.frame_limit, settings.max_side, settings.sampling_fps, settings.interleave
    )


def sound_format_of(settings: MediaSettings) -> SoundFormat:
    """Return the channels and rate in which a model with these settings is given sound."""
    return SoundFormat(settings.mono, settings.sample_rate)


def sampling_notes(settings: MediaSettings, *, capped: bool) -> tuple[str, ...]:
    """Return the report's note on a video that was not sampled at the `fps` of the settings."""
    if capped:
        return (
            f"a video was too long for fps = {settings.fps:g} with max_frames = "
            f"{settings.max_frames}, so that many frames were spread evenly over all of it",
        )
    written = settings.model_fields_set
    if "fps" in written and settings.sampling_fps is None:
        return (FRAMES_OVER_FPS if "frames" in written else STREAM_FPS,)
    return ()


def describe_video_input(identity: Mapping[str, Any]) -> str | None:
    """Say how a model is given a video, from a manifest's settings. None if they do not tell.

    >>> describe_video_input({"model": "hf:m", "fps": 2.0, "max_frames": 64})
    '2 frames a second (at most 64)'
    """
    identity = identity.get("see") or identity.get("answer") or identity
    video, cap = identity.get("video"), identity.get("max_frames")
    if video in SERVER_SAMPLED:
        return "the file, of which the server chooses the frames"
    if cap or video == "native":
        text = f"{_frames(identity['fps'])} a second" + (f" (at most {cap})" if cap else "")
    elif "frames" in identity:
        text = f"{_frames(identity['frames'])} whatever its length"
    else:
        return None
    if identity.get("interleave"):
        text += ", each followed by the sound up to the next"
    return text


def _frames(count: float) -> str:
    return "1 frame" if count == 1 else f"{count:g} frames"

"""Detection of media that a server ignored, from the token counts that it reports.

The result enters a run's signature, so every bound here is below what a correct server counts.
"""

import re
from collections import Counter
from collections.abc import Mapping

from avdialog.models.base import MediaKind
from avdialog.models.http.body import MediaBlob, RequestBody

#: Usage keys that response parsers add for this module. They are not stored.
PICTURE_TOKENS, EXTRA_INPUT_TOKENS = "picture_input_tokens", "input_tokens_apart"

#: Ultravox and Gemma 3n spend 6.25 tokens on a second of sound. Some models hear only 30 s.
_TOKENS_PER_SECOND, _LONGEST_SECONDS = 6, 30
#: No fixed price of an image is under 64 tokens, and Qwen3-VL spends one on 2,048 pixels of video.
_TOKENS_PER_PICTURE, _PIXELS_PER_TOKEN, _BYTES_PER_TOKEN = 40, 2500, 130
#: Fewer tokens than this cannot be told from those of a chat template.
_MIN_DETECTABLE = 8
#: Gateways that count nothing send 0, 1 or 2.
_PLACEHOLDER = 2
#: A word of any script, or a run of ASCII signs that does not lead into a word.
_LETTER = r"[^\s!-&(-/:-@\[-`{-~]"
_TOKEN = re.compile(rf"[!-/:-@\[-`{{-~]?{_LETTER}+|[!-/:-@\[-`{{-~]+")


class IgnoredMediaDetector:
    """Detects ignored media from the token counts of one server."""

    def __init__(self) -> None:
        #: Whether the server has ever counted a request's media in full.
        self._has_counted = False

    def ignored(self, body: RequestBody, usage: Mapping[str, float]) -> tuple[MediaKind, ...]:
        """Return the kinds of media in `body` that the token counts in `usage` are too low for."""
        total = usage.get("input_tokens", 0)
        if total <= _PLACEHOLDER or not body.media:
            return ()
        # Servers differ on whether the total includes these, so they are taken to be outside it.
        total += usage.get("cached_input_tokens", 0) + usage.get(EXTRA_INPUT_TOKENS, 0)
        audio_tokens, picture_tokens = (
            usage.get("audio_input_tokens", 0),
            usage.get(PICTURE_TOKENS, 0),
        )
        minimum: Counter[MediaKind] = Counter()
        for blob in body.media:
            minimum["video" if blob.is_video else "image"] += (
                0 if picture_tokens else _min_picture_tokens(blob)
            )
            # Gemini may count a file's sound as part of its video.
            counted = audio_tokens or (picture_tokens and blob.video_seconds)
            minimum["audio"] += 0 if counted else _min_audio_tokens(blob)
        if total - audio_tokens - picture_tokens >= body.words + minimum.total():
            self._has_counted = True
            return ()
        text = sum(len(_TOKEN.findall(each)) for each in body.texts)
        if total < text and self._has_counted:
            return ()  # the server omits cached tokens, as Ollama has done
        spare = total - text
        if spare >= audio_tokens + picture_tokens:
            spare -= audio_tokens + picture_tokens
        kinds: tuple[MediaKind, ...] = ("image", "audio", "video")
        return tuple(
            kind for kind in kinds if minimum[kind] >= _MIN_DETECTABLE and minimum[kind] > spare
        )


def storable_usage(usage: Mapping[str, float]) -> dict[str, float]:
    """Return `usage` without the counts that only this module reads."""
    return {
        name: n for name, n in usage.items() if name not in (PICTURE_TOKENS, EXTRA_INPUT_TOKENS)
    }


def _min_audio_tokens(blob: MediaBlob) -> int:
    return int(_TOKENS_PER_SECOND * min(blob.audio_seconds, _LONGEST_SECONDS))


def _min_picture_tokens(blob: MediaBlob) -> int:
    """Return a lower bound. Frames in one part count as one image, as some models merge them."""
    if not (blob.images or blob.video_seconds):
        return 0
    return int(
        min(
            _TOKENS_PER_PICTURE,
            blob.pixels / _PIXELS_PER_TOKEN,
            len(blob.base64) / _BYTES_PER_TOKEN,
        )
    )

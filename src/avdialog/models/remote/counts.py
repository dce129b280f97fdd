"""Which media a server cannot have read, by the tokens that it counted.

The result enters a run's signature, so every bound here is below what an honest server counts.
"""

import re
from collections import Counter
from collections.abc import Mapping

from avdialog.models.remote.body import Blob, Body
from avdialog.models.turn import Kind

#: Counts that a response's reader adds to the usage for this module. They are not stored.
PICTURE_TOKENS, TOKENS_APART = "picture_input_tokens", "input_tokens_apart"

#: Ultravox and Gemma 3n spend 6.25 tokens on a second of sound. Some models hear only 30 s.
_TOKENS_A_SECOND, _LONGEST_SECONDS = 6, 30
#: No fixed price of an image is under 64 tokens, and Qwen3-VL spends one on 2,048 pixels of video.
_TOKENS_A_PICTURE, _PIXELS_A_TOKEN, _BYTES_A_TOKEN = 40, 2500, 130
#: Less than this would be lost among the tokens of a chat template.
_TELLING = 8
#: Gateways that count nothing send 0, 1 or 2.
_PLACEHOLDER = 2
#: A word of any script, or a run of ASCII signs that does not lead into a word.
_LETTER = r"[^\s!-&(-/:-@\[-`{-~]"
_TOKEN = re.compile(rf"[!-/:-@\[-`{{-~]?{_LETTER}+|[!-/:-@\[-`{{-~]+")


class Counts:
    """Reads the token counts of one server."""

    def __init__(self) -> None:
        #: Whether it has counted a request's media in full.
        self._has_counted = False

    def ignored(self, body: Body, usage: Mapping[str, float]) -> tuple[Kind, ...]:
        """The kinds of media in `body` that `usage` leaves no room for."""
        total = usage.get("input_tokens", 0)
        if total <= _PLACEHOLDER or not body.media:
            return ()
        # Servers differ on whether the total includes these, so they are taken to be outside it.
        total += usage.get("cached_input_tokens", 0) + usage.get(TOKENS_APART, 0)
        heard, seen = usage.get("audio_input_tokens", 0), usage.get(PICTURE_TOKENS, 0)
        fewest: Counter[Kind] = Counter()
        for blob in body.media:
            fewest["video" if blob.is_video else "image"] += 0 if seen else _of_picture(blob)
            # Gemini may count a file's sound as part of its video.
            counted = heard or (seen and blob.video_seconds)
            fewest["audio"] += 0 if counted else _of_sound(blob)
        if total - heard - seen >= body.words + fewest.total():
            self._has_counted = True
            return ()
        text = sum(len(_TOKEN.findall(each)) for each in body.texts)
        if total < text and self._has_counted:
            return ()  # it leaves out what it has cached, as Ollama has done
        room = total - text
        if room >= heard + seen:
            room -= heard + seen
        kinds: tuple[Kind, ...] = ("image", "audio", "video")
        return tuple(kind for kind in kinds if fewest[kind] >= _TELLING and fewest[kind] > room)


def stored(usage: Mapping[str, float]) -> dict[str, float]:
    """`usage` without the counts that only this module reads."""
    return {name: n for name, n in usage.items() if name not in (PICTURE_TOKENS, TOKENS_APART)}


def _of_sound(blob: Blob) -> int:
    return int(_TOKENS_A_SECOND * min(blob.audio_seconds, _LONGEST_SECONDS))


def _of_picture(blob: Blob) -> int:
    """Several frames in one part count as one picture, since some models merge them."""
    if not (blob.images or blob.video_seconds):
        return 0
    return int(
        min(_TOKENS_A_PICTURE, blob.pixels / _PIXELS_A_TOKEN, len(blob.base64) / _BYTES_A_TOKEN)
    )

"""Decoding of a response's base64 speech chunks into one 16-bit WAV file."""

from collections.abc import Iterator, Sequence

from avdialog.base.errors import ItemError, MediaError
from avdialog.media.audio import load_sound
from avdialog.media.files import MediaFile, UnreadableError
from avdialog.media.sound import check_size
from avdialog.media.wav import is_wav, parse_wav, wav_segments
from avdialog.models.audio.waveform import PCM, pcm_wav
from avdialog.models.http.body import decode_base64

#: The sample rate of raw PCM from OpenAI and DashScope.
PCM_RATE = 24_000
_NAME = "the reply's audio"


def read_speech(pieces: Sequence[str], pcm_rate: int | None) -> bytes | None:
    """Join base64 chunks into a WAV file, or return None if they hold no samples.

    Pass `pcm_rate` only where raw PCM without a header is expected.
    """
    try:
        # vllm-omni streams each chunk as a WAV file, and the WAV reader joins them.
        data = b"".join(_decode_chunks(pieces))
        return None if _is_blank(data) else _to_plain_wav(data, pcm_rate)
    except (MediaError, UnreadableError, ValueError) as error:
        # Their advice is about files on disk, so only the cause is kept.
        cause = str(error).removeprefix(f"{_NAME}: ").partition(". ")[0].rstrip(".")
        raise ItemError(f"{_NAME} cannot be read: {cause}.") from None


def _decode_chunks(pieces: Sequence[str]) -> Iterator[bytes]:
    """Decode chunks that are either padded separately or slices of one base64 string."""
    rest = ""
    for piece in pieces:
        text = rest + (piece.partition(",")[2] if piece.startswith("data:") else piece)
        if "\n" in text:
            text = "".join(text.split())
        whole = len(text) - len(text) % 4
        rest = text[whole:]
        yield decode_base64(text[:whole])
    yield decode_base64(rest + "=" * (-len(rest) % 4))


def _is_blank(data: bytes) -> bool:
    """Return whether `data` is empty, or only WAV headers."""
    if not is_wav(data):
        return not data
    return all(start == stop for piece in wav_segments(data) for start, stop in piece.spans)


def _to_plain_wav(data: bytes, pcm_rate: int | None) -> bytes:
    if is_wav(data):
        wav = parse_wav(data)
        if wav.is_plain:
            return data
        if (wav.encoding, wav.width) == (PCM, 2):
            return pcm_wav(wav.body, wav.rate, wav.channels)
    elif pcm_rate:
        if len(data) % 2:
            raise ValueError("it ends in the middle of a sample")
        check_size(1, len(data) // 2, pcm_rate)
        return pcm_wav(data, pcm_rate)
    return load_sound(MediaFile(_NAME, data)).wav()

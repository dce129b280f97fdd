"""The speech in a response, from its pieces of base64 to one 16-bit WAV file."""

from collections.abc import Iterator, Sequence

from avdialog.base.errors import ItemError, MediaError
from avdialog.media.audio import load_sound, plain_wav
from avdialog.media.files import MediaFile
from avdialog.media.reading import Unreadable
from avdialog.media.sound import check_size
from avdialog.media.wav import Wav, is_wav, parse_wav
from avdialog.models.remote.codec import decode
from avdialog.models.spoken import PCM, pcm_wav

#: Of samples without a header, from OpenAI and DashScope alike.
PCM_RATE = 24_000
_NAME = "the reply's audio"


def read_speech(pieces: Sequence[str], pcm_rate: int | None) -> bytes | None:
    """None if there are no samples. `pcm_rate` is given only where bare samples are expected."""
    try:
        files = [_plain(file, pcm_rate) for file in _files(_decoded(pieces)) if not _is_blank(file)]
        return _joined(list(map(parse_wav, files))) if len(files) > 1 else next(iter(files), None)
    except (MediaError, Unreadable, ValueError) as error:
        # Their advice is about files on disk, so only the cause is kept.
        cause = str(error).removeprefix(f"{_NAME}: ").partition(". ")[0].rstrip(".")
        raise ItemError(f"{_NAME} cannot be read: {cause}.") from None


def _decoded(pieces: Sequence[str]) -> Iterator[bytes]:
    """Each piece may be padded by itself, or be a slice of one long text."""
    rest = ""
    for piece in pieces:
        text = rest + (piece.partition(",")[2] if piece.startswith("data:") else piece)
        if "\n" in text:
            text = "".join(text.split())
        whole = len(text) - len(text) % 4
        rest = text[whole:]
        yield decode(text[:whole])
    yield decode(rest + "=" * (-len(rest) % 4))


def _files(chunks: Iterator[bytes]) -> list[bytes]:
    """vllm-omni streams a WAV file a chunk. A chunk with no header goes on from the last."""
    files: list[list[bytes]] = []
    for chunk in filter(None, chunks):
        if not files or is_wav(chunk):
            files.append([])
        files[-1].append(chunk)
    return [_extended(*file) for file in files]


def _extended(first: bytes, *more: bytes) -> bytes:
    """A header that counts only its own chunk would hide the samples that follow."""
    if more and (own := plain_wav(MediaFile(_NAME, first)) if is_wav(first) else None):
        wav = parse_wav(own)
        return pcm_wav(b"".join((wav.body, *more)), wav.rate, wav.channels)
    return b"".join((first, *more))


def _is_blank(file: bytes) -> bool:
    """A header with a size of nought or a placeholder, and nothing after it."""
    size = int.from_bytes(file[-4:], "little")
    return is_wav(file) and file[-8:-4] == b"data" and not 0 < size < 2**30


def _plain(data: bytes, pcm_rate: int | None) -> bytes:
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


def _joined(wavs: list[Wav]) -> bytes:
    if len({(wav.rate, wav.channels) for wav in wavs}) > 1:
        raise ValueError("its chunks differ in sample rate or channels")
    return pcm_wav(b"".join(wav.body for wav in wavs), wavs[0].rate, wavs[0].channels)

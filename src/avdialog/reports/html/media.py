"""Media for HTML pages: copied beside the page or linked, with streams mixed for playback."""

import re
import secrets
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import partial
from hashlib import sha256
from importlib.util import find_spec
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import quote

import numpy as np

from avdialog.base.errors import InputError, MediaError, UnavailableError, WithdrawnError
from avdialog.base.paths import cache_dir
from avdialog.base.progress import print_status
from avdialog.base.readers import file_digest
from avdialog.base.writers import digest, write_error, write_text
from avdialog.benchmarks.views import TimelineView
from avdialog.data.dataset import ItemFiles
from avdialog.data.items import Item
from avdialog.media.audio import load_sound, plain_wav
from avdialog.media.decoder import check_decoder
from avdialog.media.files import MediaFile
from avdialog.media.images import image_payload
from avdialog.media.noise import with_noise
from avdialog.media.prepared import prepared_mp4
from avdialog.media.sound import Sound, SoundFormat
from avdialog.media.video import load_soundtrack
from avdialog.reports.html.playable import unplayed_codecs
from avdialog.reports.overwrite import check_page_path, is_page
from avdialog.reports.result import EvalResult
from avdialog.reports.run_media import Opener
from avdialog.runs.folder import RunAudio

_MAX_SIDE = 1280
#: The formats that browsers open without conversion.
_SUFFIXES = {
    "image": (".jpg", ".jpeg", ".png", ".webp", ".gif"),
    "audio": (".wav", ".flac", ".mp3", ".ogg", ".opus", ".m4a"),
    "video": (".mp4", ".webm", ".mkv", ".mov"),
}
_STORED_NAME = re.compile(r"[0-9a-f]{16}\.\w{3,4}")

_RATE = 16_000
#: The tone that marks a reply that has text and no audio.
_TONE_HERTZ, _TONE_LEVEL = 330, 0.04
#: A timeline goes no further than this past its input, whatever a prediction claims.
_MAX_OVERHANG_SECONDS = 60

Json = dict[str, Any]


class PageMediaStore:
    """A folder of files that are named by their content, so that each is written once."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.names: set[str] = set()
        #: By file, since many items may share one, and a conversion that fails may be slow.
        self._conversions: dict[Hashable, Json] = {}

    def add(self, kind: str, file: MediaFile) -> Json:
        """Store a file so that browsers play all of it, or raise `MediaError`.

        Return its `url`, with a `note` if it was converted, or a `warning` if that failed.
        """
        suffix = PurePosixPath(file.name).suffix.lower()
        if kind == "image" or (kind == "audio" and suffix != ".m4a"):
            return {"url": self._address(kind, file)}
        file = file.resolved()
        unplayed = unplayed_codecs(file)
        if suffix and suffix not in _SUFFIXES[kind]:
            unplayed = unplayed or [suffix[1:].upper()]
        if not unplayed:
            return {"url": self._address(kind, file)}
        if (key := (kind, file.long().identity())) not in self._conversions:
            self._conversions[key] = self._convert(kind, file, " and ".join(unplayed))
        return self._conversions[key]

    def _convert(self, kind: str, file: MediaFile, unplayed: str) -> Json:
        try:
            if kind == "audio":
                url = self._store(load_sound(file).wav(), ".wav")
            else:
                mp4 = prepared_mp4(file, SoundFormat(), _MAX_SIDE, sound=True)
                url = self._store(mp4.data.read(), ".mp4")
        except (MediaError, UnavailableError) as error:
            warning = (
                f"Browsers may not play {unplayed}, so picture or sound may be missing. "
                f"Converting it failed: {error}"
            )
            return {"url": self._address(kind, file), "warning": warning}
        return {
            "url": url,
            "note": f"Converted for this page, as browsers may not play {unplayed}.",
        }

    def _address(self, kind: str, file: MediaFile) -> str:
        suffix = PurePosixPath(file.name).suffix.lower()
        if kind == "image":
            mime, data = image_payload(file, _MAX_SIDE)
            return self._store(data, f".{mime.partition('/')[2]}")
        if kind == "audio" and (suffix == ".wav" or suffix not in _SUFFIXES[kind]):
            return self._store(plain_wav(file) or load_sound(file).wav(), ".wav")
        return self._store(file.read(), suffix if suffix in _SUFFIXES[kind] else ".mp4")

    def _store(self, data: bytes, suffix: str) -> str:
        name = sha256(data).hexdigest()[:16] + suffix
        return self.ensure_file(name, lambda path: path.write_bytes(data))

    def ensure_file(self, name: str, write: Callable[[Path], object]) -> str:
        """Return the URL of the file `name`, calling `write` to create it if it is absent."""
        path = self.folder / name
        if name not in self.names and not path.is_file():
            draft = path.with_stem(f".{path.stem}.{secrets.token_hex(4)}")
            try:
                self.folder.mkdir(parents=True, exist_ok=True)
                try:
                    write(draft)
                    draft.replace(path)
                finally:
                    draft.unlink(missing_ok=True)
            except OSError as error:
                raise write_error(path, error) from error
        self.names.add(name)
        return self._url(path)

    def _url(self, path: Path) -> str:
        return path.as_uri()


class CopiedMediaStore(PageMediaStore):
    """Copies of media in a folder beside the page. Raises if `page` may not be replaced."""

    def __init__(self, page: Path) -> None:
        check_page_path(page)
        # `report.v1` and `report.v2` are two pages, and each has a folder of its own.
        name = page.stem if page.suffix == ".html" else page.name
        super().__init__(page.with_name(f"{name}_files"))
        self._page = page

    def write_page(self, text: str, *, media_missing: bool) -> None:
        """Replace the page, and remove the copies that no page plays any more.

        They could be shared by mistake. With `media_missing` they stay, since they may be the only
        copies left.
        """
        earlier = self._linked_names(self._page)
        write_text(self._page, text)
        present = self.folder.iterdir() if self.folder.is_dir() else ()
        unused = {
            path.name
            for path in present
            if path.name not in self.names and (path.name in earlier or _is_copy(path))
        }
        if not unused:
            return
        # A page that was renamed or copied still plays from this folder.
        for other in self._page.parent.iterdir():
            if other != self._page:
                unused -= self._linked_names(other)
        if unused and media_missing:
            print_status(
                f"The earlier page's media is kept in {self.folder}, since this page lacks some."
            )
            return
        for name in unused:
            (self.folder / name).unlink(missing_ok=True)

    def _linked_names(self, page: Path) -> set[str]:
        """Return the names of this folder's files that an avdialog page links to."""
        if not (page.is_file() and is_page(page)):
            return set()
        address = f"{re.escape(quote(self.folder.name))}/({_STORED_NAME.pattern})"
        return set(re.findall(address, page.read_text(encoding="utf-8", errors="replace")))

    def _url(self, path: Path) -> str:
        return quote(f"{self.folder.name}/{path.name}")


class LinkedMediaStore(PageMediaStore):
    """Links to media that may not be redistributed. Embedded media is unpacked to the cache."""

    def __init__(self) -> None:
        super().__init__((cache_dir() / "pages").resolve())

    def _address(self, kind: str, file: MediaFile) -> str:
        file = file.resolved()
        if isinstance(file.source, Path) and file.source.suffix.lower() in _SUFFIXES[kind]:
            file.long().check()
            return file.source.absolute().as_uri()
        return super()._address(kind, file)


def _is_copy(path: Path) -> bool:
    """Return whether a file is named after its content, as `PageMediaStore.add` names it."""
    is_named = bool(_STORED_NAME.fullmatch(path.name)) and path.is_file()
    return is_named and file_digest(path).startswith(path.stem)


class RunMedia:
    """The URLs of one run's media, with a problem in place of each file that cannot be read.

    The run's own speech shares the data's store, since a user's turn may be one of the data's
    recordings.
    """

    def __init__(
        self, result: EvalResult, openers: Sequence[Opener], store: PageMediaStore
    ) -> None:
        self._columns = result.benchmark.schema.media
        self._audio, self._store = result.run.audio, store
        self._files: Opener | None = None
        #: Why the data's media cannot be opened, if it cannot.
        self.error: str | None = None
        if first := next(filter(self._has_media, result.run.items), None):
            self._choose_opener(openers, first)
        #: Whether some media that belongs on the page could not be read.
        self.incomplete = bool(self.error)
        if self.error:
            print_status(f"warning: the page lacks the data's media: {self.error}")

    def of_item(self, item: Item) -> Iterator[Json]:
        try:
            files = self._item_files(item)
        except (MediaError, InputError) as error:
            yield self._problem(error)
            return
        for column in self._columns:
            place: Json = {"kind": column.kind, "column": column.name}
            if column.hidden:
                place["hidden"] = True
            for file in files.get(column.name, ()):
                yield place | self._url_or_problem(partial(self._store.add, column.kind, file))

    def speech(self, name: str | None) -> Json | None:
        """Return the URL of a recording in the run's folder."""
        if not name:
            return None
        url = self._url_or_problem(lambda: self._store.add("audio", self._audio.file(name)))
        return {"kind": "audio", **url}

    def mix(self, timeline: TimelineView) -> Json | None:
        if self.error:
            return self.speech(timeline.audio)
        try:
            url = _write_mix(timeline, self._item_files(timeline.item), self._audio, self._store)
        except (MediaError, UnavailableError) as error:
            return self._problem(error)
        return {"kind": "audio", "url": url} if url else None

    def _choose_opener(self, openers: Sequence[Opener], item: Item) -> None:
        for opener in openers:
            try:
                opener(item)
            except InputError as error:
                self.error = self.error or str(error).replace("\n", " ")
                continue
            except MediaError:
                pass  # only this item is at fault
            self._files, self.error = opener, None
            return

    def _has_media(self, item: Item) -> bool:
        return any(column.names(item) for column in self._columns)

    def _item_files(self, item: Item) -> ItemFiles:
        return self._files(item) if self._files and self._has_media(item) else {}

    def _url_or_problem(self, add: Callable[[], Json]) -> Json:
        try:
            return add()
        except (MediaError, UnavailableError) as error:
            return self._problem(error)

    def _problem(self, error: Exception) -> Json:
        # Earlier copies of missing media must stay, but those of withdrawn media must go.
        if isinstance(error, WithdrawnError):
            return {"problem": str(error), "withdrawn": True}
        self.incomplete = True
        return {"problem": str(error)}


def timeline_seconds(timeline: TimelineView) -> float:
    ends = [span.end for lane in timeline.lanes.values() for span in lane]
    length = timeline.played.played(timeline.item.inputs["duration"])
    return min(max([length, *ends]), length + _MAX_OVERHANG_SECONDS)


def _write_mix(
    timeline: TimelineView, files: ItemFiles, audio: RunAudio, store: PageMediaStore
) -> str | None:
    """Mix a stream's input and reply, and return the URL. `store` must suit the input's terms."""
    recording, video = (next(iter(files.get(kind, ())), None) for kind in ("audio", "video"))
    speech = audio.file(timeline.audio) if timeline.audio else None
    if not (recording or video or speech):
        return None
    contents = [file and file.content_hash() for file in (recording, video, speech)]
    # FLAC is exact in time, as a lossy codec's start is not, and silence costs it nothing.
    suffix = "flac" if find_spec("torchcodec") else "wav"

    def write(path: Path) -> None:
        input_sound = (
            load_sound(recording) if recording else load_soundtrack(video) if video else None
        )
        _write(_mix(timeline, input_sound, load_sound(speech) if speech else None), path)

    as_played = [timeline.played.starts, timeline.noise and (timeline.noise, timeline.item.group)]
    name = digest([contents, timeline_seconds(timeline), timeline.spoken, *filter(None, as_played)])
    return store.ensure_file(f"{name}.{suffix}", write)


def _mix(timeline: TimelineView, input_sound: Sound | None, reply_sound: Sound | None) -> Sound:
    """Add the input and the reply on their shared clock, with a tone for text-only replies."""
    wave = np.zeros(round(timeline_seconds(timeline) * _RATE), np.float32)
    given, said = (
        sound.mono().resampled(_RATE).samples[0] if sound else wave[:0]
        for sound in (input_sound, reply_sound)
    )
    noise = timeline.noise.loop([given], _RATE, timeline.item.group) if timeline.noise else None
    spans = timeline.played.media_spans(0, timeline_seconds(timeline))
    given = np.concatenate([given[round(a * _RATE) : round(b * _RATE)] for a, b in spans])
    for samples in (given[: len(wave)], said[: len(wave)]):
        wave[: len(samples)] += samples
    if noise is not None:
        wave = with_noise(wave, noise, 0)
    if not reply_sound:
        for start, end in timeline.spoken:
            span = wave[round(start * _RATE) : round(end * _RATE)]
            span += _TONE_LEVEL * np.sin(2 * np.pi * _TONE_HERTZ / _RATE * np.arange(len(span)))
    return Sound(wave[None] / np.abs(wave).max(initial=1), _RATE)


def _write(sound: Sound, path: Path) -> None:
    if path.suffix == ".wav":
        path.write_bytes(sound.wav())
    else:
        check_decoder()
        import torch
        from torchcodec.encoders import AudioEncoder

        AudioEncoder(torch.from_numpy(sound.samples), sample_rate=sound.rate).to_file(path)

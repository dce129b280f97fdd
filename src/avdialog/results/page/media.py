"""One run's media as addresses. What cannot be had is named in its place."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

from avdialog.base.errors import InputError, MediaError, UnavailableError, WithdrawnError
from avdialog.base.progress import say
from avdialog.benchmarks.shown import Timeline
from avdialog.data.dataset import Files
from avdialog.data.items import Item
from avdialog.results.playable import Store
from avdialog.results.report import Workings
from avdialog.results.streams import write_mix

Opener = Callable[[Item], Files]
Json = dict[str, Any]


class RunMedia:
    """The run's own speech shares the data's store: a user's turn may be one of its recordings."""

    def __init__(self, made: Workings, openers: Sequence[Opener], store: Store) -> None:
        self._columns, self._audio, self._store = made.benchmark.schema.media, made.run.audio, store
        self._files: Opener | None = None
        #: Why the data's media cannot be had, if it cannot.
        self.lacking: str | None = None
        first = next(filter(self._has_media, made.run.items), None)
        for opener in openers if first else ():
            assert first is not None
            try:
                opener(first)
            except InputError as error:
                self.lacking = self.lacking or str(error).replace("\n", " ")
                continue
            except MediaError:
                pass  # It is this one item's.
            self._files, self.lacking = opener, None
            break
        #: Whether some media that belongs on the page could not be had.
        self.incomplete = bool(self.lacking)
        if self.lacking:
            say(f"warning: the page lacks the data's media: {self.lacking}")

    def of_item(self, item: Item) -> Iterator[Json]:
        try:
            files = self._given(item)
        except (MediaError, InputError) as error:
            yield self._problem(error)
            return
        for column in self._columns:
            place: Json = {"kind": column.kind, "column": column.name}
            place |= {"hidden": True} if column.hidden else {}
            for file in files.get(column.name, ()):
                yield place | self._tried(partial(self._store.address, column.kind, file))

    def speech(self, name: str | None) -> Json | None:
        """A recording in the run's folder."""
        if not name:
            return None
        return {
            "kind": "audio",
            **self._tried(lambda: self._store.address("audio", self._audio.file(name))),
        }

    def mix(self, timeline: Timeline) -> Json | None:
        if self.lacking:
            return self.speech(timeline.audio)
        try:
            url = write_mix(timeline, self._given(timeline.item), self._audio, self._store)
        except (MediaError, UnavailableError) as error:
            return self._problem(error)
        return {"kind": "audio", "url": url} if url else None

    def _has_media(self, item: Item) -> bool:
        return any(column.names(item) for column in self._columns)

    def _given(self, item: Item) -> Files:
        return self._files(item) if self._files and self._has_media(item) else {}

    def _tried(self, address: Callable[[], str]) -> Json:
        try:
            return {"url": address()}
        except (MediaError, UnavailableError) as error:
            return self._problem(error)

    def _problem(self, error: Exception) -> Json:
        # Earlier copies of missing media must stay, but those of withdrawn media must go.
        if isinstance(error, WithdrawnError):
            return {"problem": str(error), "withdrawn": True}
        self.incomplete = True
        return {"problem": str(error)}

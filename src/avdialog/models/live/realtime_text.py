"""The text of one Realtime response, which comes as deltas, in closing events, or both."""

from collections.abc import Iterator
from dataclasses import dataclass

from avdialog.models.live.base import require_text
from avdialog.models.live.connection import Event

# Event types, by their current names and by the earlier ones that DashScope keeps.
AUDIO_DELTAS = ("response.output_audio.delta", "response.audio.delta")
_FIELDS = {
    "response.output_audio_transcript": "transcript",
    "response.audio_transcript": "transcript",
    "response.output_text": "text",
    "response.text": "text",
}


@dataclass(frozen=True)
class TextDelta:
    """New text of one output item."""

    item: str
    #: Whether it is the transcript of speech.
    spoken: bool
    text: str


@dataclass
class _ItemText:
    """The text, or the transcript, of one output item so far."""

    #: The text that `add` has emitted, and where the open content part starts in it.
    emitted: str = ""
    start: int = 0
    #: A closing event's text, if it is longer than the emitted text and does not continue it.
    corrected: str = ""


class ResponseText:
    """Collects a response's text, and emits each word once. `name` is the id for unnamed items.

    >>> words = ResponseText("r")
    >>> events = [{"type": "response.text.delta", "delta": "It is"}]
    >>> events += [{"type": "response.text.done", "text": "It is red."}] * 2
    >>> [delta.text for event in events for delta in words.add(event)], words.text
    (['It is', ' red.'], 'It is red.')
    """

    def __init__(self, name: str) -> None:
        self._name = name
        #: By item, in order, and then by whether it is a transcript.
        self._items: dict[str, dict[bool, _ItemText]] = {}
        #: The id of the item whose first events had none.
        self._named_late: str | None = None

    @property
    def text(self) -> str:
        """Return the whole text. An item's transcript takes precedence over its written text."""
        whole = ""
        for texts in self._items.values():
            each = (texts[spoken] for spoken in (True, False) if spoken in texts)
            text = next(filter(None, (one.corrected or one.emitted for one in each)), "")
            if whole[-1:].strip() and text[:1].strip():
                whole += " "
            whole += text
        return whole

    def item_of(self, event: Event) -> str:
        """Return the id of the item that `event` belongs to."""
        return self._item(event.get("item_id") or next(reversed(self._items), self._name))

    def add(self, event: Event) -> list[TextDelta]:
        """Return the text that is new in `event`."""
        return [delta for delta in self._read(event) if delta.text]

    def _item(self, name: str) -> str:
        if require_text(name) not in self._items and self._name in self._items:
            self._named_late = self._named_late or name
        name = self._name if name == self._named_late else name
        self._items.setdefault(name, {})
        return name

    def _read(self, event: Event) -> Iterator[TextDelta]:
        kind = str(event.get("type"))
        stem, _, stage = kind.rpartition(".")
        field = _FIELDS.get(stem)
        if field and stage == "delta":
            yield self._emit(
                self.item_of(event), field == "transcript", require_text(event["delta"])
            )
        elif field and stage == "done":
            yield self._close(self.item_of(event), [{field: event.get(field)}], whole=False)
        elif kind == "response.content_part.done":
            yield self._close(self.item_of(event), [event.get("part") or {}], whole=False)
        elif kind == "response.output_item.done":
            yield from self._close_items([event.get("item") or {}], last=True)
        elif kind == "response.done":
            yield from self._close_items(event["response"].get("output") or [], last=False)

    def _close_items(self, items: list[Event], *, last: bool) -> Iterator[TextDelta]:
        """Close items. An unknown id is matched by position, so that its text is not repeated."""
        named = {item.get("id") for item in items}
        known = list(self._items)[-1:] if last else list(self._items)
        others = (name for name in known if name not in named)
        for number, item in enumerate(items):
            if item.get("role") not in (None, "assistant"):
                continue
            if item.get("type") not in (None, "message"):
                continue
            name = item.get("id")
            if name not in self._items and not (last and name):
                name = next(others, name or f"{self._name} {number}")
            yield self._close(self._item(name), item.get("content") or [], whole=True)

    def _close(self, item: str, parts: list[Event], *, whole: bool) -> TextDelta:
        """Return the new text in `parts`: the item's `whole` content, or else its latest part."""
        spoken = any(part.get("transcript") for part in parts)
        field = "transcript" if spoken else "text"
        words = " ".join(require_text(part[field]) for part in parts if part.get(field))
        other = self._items[item].get(not spoken)
        if not words or (other and other.emitted):
            return TextDelta(item, spoken, "")
        text = self._items[item].setdefault(spoken, _ItemText())
        start = 0 if whole else text.start
        rest = _after_prefix(text.emitted[start:], words)
        if _without_spaces(text.emitted).endswith(_without_spaces(words)):
            rest = ""
        elif rest is None and len(_without_spaces(words)) > len(
            _without_spaces(text.emitted[start:])
        ):
            text.corrected = text.emitted[:start] + words
        elif rest and start and start == len(text.emitted):
            rest = f" {rest.lstrip()}"
        delta = self._emit(item, spoken, rest or "")
        text.start = len(text.emitted)
        return delta

    def _emit(self, item: str, spoken: bool, words: str) -> TextDelta:
        text = self._items[item].setdefault(spoken, _ItemText())
        text.emitted += words
        if text.corrected:
            text.corrected += words
        return TextDelta(item, spoken, words)


def _without_spaces(text: str) -> str:
    return "".join(text.split())


def _after_prefix(start: str, text: str) -> str | None:
    """Return what follows `start` in `text`, ignoring whitespace, or None if it is no prefix."""
    if not _without_spaces(text).startswith(_without_spaces(start)):
        return None
    ends = [0, *(at + 1 for at, character in enumerate(text) if not character.isspace())]
    rest = text[ends[len(_without_spaces(start))] :]
    return rest.lstrip() if start[-1:].isspace() else rest

"""The words of one Realtime response, which come as deltas, in closing events, or both."""

from collections.abc import Iterator
from dataclasses import dataclass

from avdialog.models.live.dialect import text_in
from avdialog.models.live.line import Event

# Each by its present name, and by the earlier one that DashScope keeps.
AUDIO = ("response.output_audio.delta", "response.audio.delta")
_FIELDS = {
    "response.output_audio_transcript": "transcript",
    "response.audio_transcript": "transcript",
    "response.output_text": "text",
    "response.text": "text",
}


@dataclass(frozen=True)
class Said:
    item: str
    #: Whether it is the transcript of speech.
    spoken: bool
    text: str


@dataclass
class _Text:
    #: What `add` has given out, and where the content part that is still open starts in it.
    given: str = ""
    start: int = 0
    #: A closing event's words, if they are more than were given out and do not go on from them.
    better: str = ""


class Wording:
    """Gives each word once, from the first event that holds it. `name` is for unnamed items.

    >>> words = Wording("r")
    >>> events = [{"type": "response.text.delta", "delta": "It is"}]
    >>> events += [{"type": "response.text.done", "text": "It is red."}] * 2
    >>> [said.text for event in events for said in words.add(event)], words.text
    (['It is', ' red.'], 'It is red.')
    """

    def __init__(self, name: str) -> None:
        self._name = name
        #: By item, in order, and then by whether it is a transcript.
        self._items: dict[str, dict[bool, _Text]] = {}
        #: The id of the item whose first events had none.
        self._named_late: str | None = None

    @property
    def text(self) -> str:
        """All that was said. An item's transcript stands for any text beside it."""
        whole = ""
        for texts in self._items.values():
            each = (texts[spoken] for spoken in (True, False) if spoken in texts)
            text = next(filter(None, (one.better or one.given for one in each)), "")
            whole += " " * bool(whole[-1:].strip() and text[:1].strip()) + text
        return whole

    def item_of(self, event: Event) -> str:
        return self._item(event.get("item_id") or next(reversed(self._items), self._name))

    def add(self, event: Event) -> list[Said]:
        """The words that are new in `event`."""
        return [said for said in self._read(event) if said.text]

    def _item(self, name: str) -> str:
        if text_in(name) not in self._items and self._name in self._items:
            self._named_late = self._named_late or name
        name = self._name if name == self._named_late else name
        self._items.setdefault(name, {})
        return name

    def _read(self, event: Event) -> Iterator[Said]:
        kind = str(event.get("type"))
        stem, _, stage = kind.rpartition(".")
        field = _FIELDS.get(stem)
        if field and stage == "delta":
            yield self._give(self.item_of(event), field == "transcript", text_in(event["delta"]))
        elif field and stage == "done":
            yield self._close(self.item_of(event), [{field: event.get(field)}], whole=False)
        elif kind == "response.content_part.done":
            yield self._close(self.item_of(event), [event.get("part") or {}], whole=False)
        elif kind == "response.output_item.done":
            yield from self._close_items([event.get("item") or {}], last=True)
        elif kind == "response.done":
            yield from self._close_items(event["response"].get("output") or [], last=False)

    def _close_items(self, items: list[Event], *, last: bool) -> Iterator[Said]:
        """An item with no name of ours is matched by its place, lest its words count twice."""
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

    def _close(self, item: str, parts: list[Event], *, whole: bool) -> Said:
        """`parts` is the `whole` content of the item, or else its latest part."""
        spoken = any(part.get("transcript") for part in parts)
        field = "transcript" if spoken else "text"
        words = " ".join(text_in(part[field]) for part in parts if part.get(field))
        other = self._items[item].get(not spoken)
        if not words or (other and other.given):
            return Said(item, spoken, "")
        text = self._items[item].setdefault(spoken, _Text())
        start = 0 if whole else text.start
        rest = _beyond(text.given[start:], words)
        if _bare(text.given).endswith(_bare(words)):
            rest = ""
        elif rest is None and len(_bare(words)) > len(_bare(text.given[start:])):
            text.better = text.given[:start] + words
        elif rest and start and start == len(text.given):
            rest = f" {rest.lstrip()}"
        said = self._give(item, spoken, rest or "")
        text.start = len(text.given)
        return said

    def _give(self, item: str, spoken: bool, words: str) -> Said:
        text = self._items[item].setdefault(spoken, _Text())
        text.given += words
        text.better += words if text.better else ""
        return Said(item, spoken, words)


def _bare(text: str) -> str:
    return "".join(text.split())


def _beyond(start: str, text: str) -> str | None:
    """What follows `start` in `text`, whatever their spacing, or None if it begins otherwise."""
    if not _bare(text).startswith(_bare(start)):
        return None
    ends = [0, *(at + 1 for at, character in enumerate(text) if not character.isspace())]
    rest = text[ends[len(_bare(start))] :]
    return rest.lstrip() if start[-1:].isspace() else rest

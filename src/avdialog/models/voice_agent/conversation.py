"""A voice agent's conversation so far, as the user heard it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from avdialog.models.base import Attachment, Message


@dataclass(frozen=True)
class SpokenSentence:
    """A sentence of an answer. `response` is its name at the output sink."""

    response: str
    text: str
    seconds: float

    def heard(self, played: float) -> str:
        """Return the words that fit in the first `played` seconds, if they are evenly spread.

        >>> sentence = SpokenSentence("1", "One two three. ", 3.0)
        >>> sentence.heard(2.0), sentence.heard(0.1), sentence.heard(3.0)
        ('One two ', '', 'One two three. ')
        """
        if played >= self.seconds:
            return self.text
        start = self.text[: round(len(self.text) * played / self.seconds)]
        return start[: start.rfind(" ") + 1] if " " in self.text.strip() else start


@dataclass
class Exchange:
    """A turn of the user's, and the sentences that were queued in answer."""

    question: str
    sentences: list[SpokenSentence] = field(default_factory=list)


class Conversation:
    """The instruction and the exchanges of one stream."""

    def __init__(self, instruction: str) -> None:
        self._instruction = instruction
        self.exchanges: list[Exchange] = []
        #: Each transcript and caption that the answering model was given, after its stage.
        self.perceived: list[tuple[str, str]] = []
        #: The seconds that were played of each sentence that was cut short.
        self._played: dict[str, float] = {}

    def cut(self, played: Mapping[str, float]) -> None:
        """Note what an interruption left of the sentences that it cut."""
        self._played.update(played)

    def messages(self, question: str, pictures: Sequence[Attachment]) -> tuple[Message, ...]:
        """Return the prompt for a new turn. Only that turn has pictures."""
        messages = [Message("system", (self._instruction,))] if self._instruction.strip() else []
        # Many chat templates refuse two turns of the user's in a row.
        unanswered: list[str] = []
        for exchange in self.exchanges:
            unanswered.append(exchange.question)
            heard = (s.heard(self._played.get(s.response, s.seconds)) for s in exchange.sentences)
            if answer := "".join(heard).strip():
                messages += [
                    Message("user", (" ".join(unanswered),)),
                    Message("assistant", (answer,)),
                ]
                unanswered = []
        return *messages, Message("user", (*pictures, " ".join([*unanswered, question])))

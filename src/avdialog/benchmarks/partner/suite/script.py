"""The conversation of a pair of twin items: its small talk, its timing and its rendering."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from avdialog.benchmarks.partner.suite.puzzles import PUZZLES, Slide
from avdialog.benchmarks.partner.tasks import IQ_TAGS, NEXT_TURN, TASKS
from avdialog.media.mp4 import encode_video
from avdialog.models.tts.base import Voice
from avdialog.synth.audio import SpeechTrackBuilder
from avdialog.synth.images import render_shapes
from avdialog.synth.rng import StableRandom
from avdialog.synth.scene import RATE, Backdrop, TimeSpan

TURNS = 16
SPEAKERS = ("A", "B")
#: Every time is a whole number of frames, so that a cut between turns splits no frame.
FPS = 4
# Either half of it holds one of 16 frames spread over a clip, if that is no longer than 40 s.
SLIDE_SECONDS = 5.0
_PAUSE = 1 / FPS
_CHARACTERS_A_SECOND = 16

#: The height of the strip under the slide, of the 336 pixels that are drawn.
STRIP = 40
_SHRINK = 2
# The video ends with the last turn, whose last sound must not be lost to the codec.
_TAIL = RATE // 10


class SmallTalkSetting(NamedTuple):
    """A topic of small talk, with the role's persona and the exchanges to draw from.

    No line names a colour, a shape or a number, so none can tell an answer. An exchange stands
    alone, so that any run of them can be cut out of a conversation.
    """

    topic: str
    #: Who the role is, after "You are Sam, ". `{}` is the other person's name.
    who: str
    #: What the other person says, and what the role answers. They are parted by " / ".
    exchanges: tuple[str, ...]


NAMES = ("Sam", "Alex", "Robin", "Charlie", "Jamie", "Morgan", "Casey", "Taylor")
MANNERS = (
    "You are cheerful, and speak in short, friendly sentences.",
    "You are calm and to the point.",
    "You are patient and warm, and like to be of help.",
    "You are relaxed and informal, and keep your answers brief.",
)
GREETINGS = (
    "Hi, good to see you.",
    "Hello, I can hear you now.",
    "Hey, thanks for calling.",
    "Good morning to you.",
)
SETTINGS = (
    SmallTalkSetting(
        "work",
        "a designer, going through slides on a call with your colleague {}",
        (
            "How is the new office? / Quiet, and I like it.",
            "Is the report ready? / Almost, I promise.",
            "Did the client call? / Yes, this morning.",
            "Are you in tomorrow? / Only after lunch.",
            "My laptop is so slow. / Try a restart.",
            "Who takes the notes? / I can do that.",
            "The meeting ran late. / It always does.",
            "Did you get my email? / I read it on the bus.",
            "I need more coffee. / So do I, honestly.",
            "When is the deadline? / Next Friday, I think.",
        ),
    ),
    SmallTalkSetting(
        "school",
        "a teacher, trying out a lesson's slides on a call with your fellow teacher {}",
        (
            "How was your class? / Noisy, but fun.",
            "Is the marking done? / Not even close.",
            "Who has lunch duty? / I do, sadly.",
            "The printer is stuck. / I will take a look.",
            "Is the trip still on? / Yes, next month.",
            "My pupils love to sing. / Mine prefer drawing.",
            "Is the library open? / Only until noon.",
            "I lost my timetable. / You can borrow mine.",
            "This term feels long. / The holidays are near.",
            "Did the books arrive? / They came on Monday.",
        ),
    ),
    SmallTalkSetting(
        "family",
        "a parent, planning a picture game for a children's party on a call with your cousin {}",
        (
            "Who bakes the cake? / I will, tonight.",
            "Is Grandma coming? / She would never miss it.",
            "What if it rains? / We can stay indoors.",
            "Shall I bring juice? / Yes, please do.",
            "The kids are excited. / Mine can hardly sleep.",
            "Do we need more chairs? / We should have enough.",
            "When do guests arrive? / Just after lunch.",
            "I wrapped the present. / Oh, well done.",
            "Who picks the music? / Leave that to me.",
            "Where can I park? / Behind the house.",
        ),
    ),
    SmallTalkSetting(
        "hobbies",
        "a hobby programmer, testing a puzzle game's slides on a call with your friend {}",
        (
            "Did you fix that bug? / Yes, late last night.",
            "I love the new music. / My sister wrote it.",
            "Does it run on phones? / It should, by now.",
            "The last level is hard. / That is the idea.",
            "Does it have a name? / I am still thinking.",
            "Who else has played? / Only my neighbour.",
            "It loads much faster. / I am glad you noticed.",
            "Will it be free? / Yes, for everybody.",
            "You should get some rest. / I will, this weekend.",
            "Can I save my game? / That comes next week.",
        ),
    ),
    SmallTalkSetting(
        "community",
        "a volunteer, choosing slides for the village fair on a call with your neighbour {}",
        (
            "Is the hall booked? / Yes, for Saturday.",
            "Who sells the tickets? / My brother offered.",
            "Will the band play? / All afternoon.",
            "We need more tables. / The school has some.",
            "How is the forecast? / Dry and mild, they say.",
            "Are the posters up? / All over the village.",
            "Can I bring my dog? / Of course you can.",
            "I could make soup. / That would be lovely.",
            "Who has the keys? / They are in my bag.",
            "Last year was so busy. / I remember it well.",
        ),
    ),
)


@dataclass(frozen=True)
class ScriptTurn:
    """One turn of the conversation, with its times in seconds."""

    speaker: str
    start: float
    end: float
    text: str


@dataclass(frozen=True)
class Twin:
    """One item of a pair: its slide, its reference reply and its checks."""

    slide: Slide
    reply: str
    accept: tuple[str, ...]
    reject: tuple[str, ...]


@dataclass(frozen=True)
class TwinPair:
    """Two items that share one conversation, and differ in their slide and so in their answer."""

    id: str
    task: str
    kind: str
    topic: str
    #: The role has the first turn, and so not the last.
    turns: tuple[ScriptTurn, ...]
    persona: str
    #: Each speaker's number, for the voice.
    voices: dict[str, int]
    twins: tuple[Twin, ...]

    @property
    def role(self) -> str:
        return self.turns[0].speaker

    @property
    def cut(self) -> float:
        return self.turns[-1].end


def make_pair(task: str, seed: int, number: int) -> TwinPair:
    """Generate pair `number`.

    It does not depend on how many pairs there are, and any first pairs are balanced.
    """
    round_, place = divmod(number, len(IQ_TAGS))
    kind = IQ_TAGS[(place + TASKS.index(task)) % len(IQ_TAGS)]
    puzzle, rng = PUZZLES[kind], StableRandom(seed, task, number)
    setting = StableRandom(seed, task, "settings").deal(number, SETTINGS)
    exchanges = rng.sample(setting.exchanges, TURNS // 2 - 1)
    filler = [line for exchange in exchanges for line in exchange.split(" / ")]
    if task == NEXT_TURN:
        first, last, showing = rng.pick(GREETINGS), rng.pick(puzzle.questions), TURNS - 1
    else:
        first, last, showing = rng.pick(puzzle.pointers), rng.pick(puzzle.late_questions), 0
    texts = [first, *filler, last]
    spans = turn_spans(texts, showing)

    deck = StableRandom(seed, task, kind)
    answers = [deck.deal(2 * round_ + n, list(puzzle.answers)) for n in (0, 1)]
    reply, twins = rng.pick(puzzle.replies), []
    for answer, rival in (answers, answers[::-1]):
        slide = puzzle.slide(rng.fork("slide"), spans[showing], answer, rival)
        others = (word for name, some in puzzle.answers.items() if name != answer for word in some)
        reference = reply.format(form=slide.form, answer=answer)
        twins.append(Twin(slide, reference, puzzle.answers[answer], tuple(others)))
    texts[-1] = last.format(form=twins[0].slide.form)

    speakers = rng.shuffled(SPEAKERS)
    turns = tuple(ScriptTurn(speakers[n % 2], *spans[n], text) for n, text in enumerate(texts))
    name, other = rng.sample(NAMES, 2)
    persona = f"You are {name}, {setting.who.format(other)}. {rng.pick(MANNERS)}"
    voices = dict(zip(SPEAKERS, rng.shuffled((0, 1)), strict=True))
    return TwinPair(
        f"{number:04d}", task, kind, setting.topic, turns, persona, voices, tuple(twins)
    )


def turn_spans(texts: Sequence[str], showing: int | None = None) -> list[TimeSpan]:
    """Time each turn from its text. Turn number `showing` lasts as long as the slide."""
    spans, start = [], 0.0
    for number, text in enumerate(texts):
        seconds = math.ceil(len(text) / _CHARACTERS_A_SECOND * FPS) / FPS
        spans.append(TimeSpan(start, start + (SLIDE_SECONDS if number == showing else seconds)))
        start = spans[-1].end + _PAUSE
    return spans


@dataclass(frozen=True)
class _Screen(Backdrop):
    """A backdrop with a strip that names the speaker. It has no colour for a reply to mention."""

    speaking: str = ""

    def paint(self, width: int, height: int) -> Image.Image:
        return _screen(self.speaking, width, height)


@cache
def _screen(speaking: str, width: int, height: int) -> Image.Image:
    image = Image.new("RGB", (width, height), "white")
    pen, font = ImageDraw.Draw(image), ImageFont.load_default(STRIP * 3 // 4)
    pen.rectangle((0, height - STRIP, width, height), "#303030")
    for number, name in enumerate(SPEAKERS):
        middle = width * (2 * number + 1) / 4, height - STRIP / 2
        text, ink = (f"{name} speaks", "white") if name == speaking else (name, "#909090")
        pen.text(middle, text, ink, font, anchor="mm")
    return image


class PartnerRenderer:
    """The renderer of a pair's videos and reference replies, with one TTS voice."""

    def __init__(self, voice: Voice) -> None:
        self._voice = voice
        # Enough for all the small talk in both voices.
        self._tracks = SpeechTrackBuilder(voice, kept=512)

    def videos(self, pair: TwinPair) -> list[bytes]:
        """Render each twin's MP4 file, both with the same audio."""
        lines = (
            (each.start, each.end, each.text, pair.voices[each.speaker]) for each in pair.turns
        )
        sound = self._tracks.track(pair.cut, lines, _TAIL)
        return [encode_video(_frames(pair, twin), FPS, sound) for twin in pair.twins]

    def replies(self, pair: TwinPair) -> list[bytes]:
        """Speak each twin's reference reply as a WAV file.

        No label depends on its length, so it keeps its pace.
        """
        speaker = pair.voices[pair.role]
        sounds = (self._voice.speak(twin.reply, speaker=speaker) for twin in pair.twins)
        return [sound.mono().resampled(RATE).wav() for sound in sounds]


def _frames(pair: TwinPair, twin: Twin) -> Iterator[NDArray[np.uint8]]:
    marks = twin.slide.marks
    ends = [*(turn.start for turn in pair.turns[1:]), pair.cut]
    for turn, end in zip(pair.turns, ends, strict=True):
        screen, drawn = _Screen(speaking=turn.speaker), None
        for number in range(round(turn.start * FPS), round(end * FPS)):
            boxes = [mark.box(number / FPS) for mark in marks]
            if boxes != drawn:
                (picture,) = render_shapes(screen, marks, [number / FPS])
                frame, drawn = np.asarray(picture.reduce(_SHRINK)), boxes
            yield frame

"""Partner-Bench's rubrics, and what judges and human raters are shown of a reply.

They always get the whole history, and never the real next turn.
"""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from avdialog.base.errors import InputError
from avdialog.benchmarks.partner.protocol import OVERFLOW, clip_start
from avdialog.benchmarks.partner.tasks import IQ_TAGS
from avdialog.judging.judge import CaseSection
from avdialog.judging.response import Response
from avdialog.judging.rubric import REPLY_STEP, RatingCase, Rubric, RubricJudge, read_rubric
from avdialog.media.excerpt import excerpt, sound_excerpt
from avdialog.media.files import MediaFile
from avdialog.models.base import Attachment

CONTENT, PROSODY = "content", "prosody"
LINGUISTIC = ("persona", "cohesion")
PROSODIC = ("naturalness", "affect")


class NextTurnJudge(RubricJudge):
    """A judge of next turns, by our rubric for its role or by the one that a setting names."""

    #: The criteria that its rubric must have.
    dimensions: tuple[str, ...]

    @cached_property
    def rubric(self) -> Rubric:
        chosen = getattr(self.settings, f"{self.role}_rubric")
        rubric = read_rubric(chosen or Path(__file__).parent / "rubrics" / f"{self.role}.toml")
        if rubric.criteria.keys() != set(self.dimensions):
            raise InputError(
                f"{chosen} has other criteria than the {self.role} score is made of.",
                f"give it exactly {', '.join(sorted(self.dimensions))}.",
            )
        return rubric

    def applies_to(self, response: Response) -> bool:
        output = response.reply.output
        return not output.get(OVERFLOW) and (not self.listens or bool(output["spoken"]))


class ContentJudge(NextTurnJudge):
    """Rates a reply's text for IQ and linguistic EQ."""

    role = CONTENT
    dimensions = (*IQ_TAGS, *LINGUISTIC)
    may_omit_pictures = True

    def cases(self, response: Response) -> list[RatingCase]:
        inputs, hidden, text = response.item.inputs, response.item.hidden, response.text
        sections = [CaseSection("The picture", Attachment("video", _video(response), sound=False))]
        sections += _history_sections(response)
        sections.append(CaseSection("The role that was taken", inputs["role"]))
        if inputs["persona"]:
            sections.append(CaseSection("About that speaker", inputs["persona"]))
        sections += [CaseSection("A fact of the picture", e["fact"]) for e in hidden["evidence"]]
        sections.append(CaseSection("The turn to rate", text))
        criteria = [*hidden["iq_tags"], *LINGUISTIC]
        return [RatingCase(REPLY_STEP, sections, text, empty=not text.strip(), criteria=criteria)]


class ProsodyJudge(NextTurnJudge):
    """Rates a reply's speech for prosodic EQ."""

    role = PROSODY
    dimensions = PROSODIC
    listens = True

    def cases(self, response: Response) -> list[RatingCase]:
        inputs, speech = response.item.inputs, response.speech
        start = clip_start(inputs["history"], len(inputs["history"]) - 1)
        last_turn = Attachment("audio", sound_excerpt(_video(response), start, inputs["cut_s"]))
        sections = [*_history_sections(response), CaseSection("The last turn", last_turn)]
        sections += [CaseSection("The reply to rate", file) for file in speech]
        return [RatingCase(REPLY_STEP, sections, response.text, empty=not speech)]


def _history_sections(response: Response) -> Iterator[CaseSection]:
    for number, turn in enumerate(response.item.inputs["history"], 1):
        yield CaseSection(f"Turn {number}", f"{turn['speaker']}: {turn['text']}")


def _video(response: Response) -> MediaFile:
    """Return the video up to the cut. The dataset is opened only when the file is read."""
    item = response.item
    whole = MediaFile(item.inputs["video"], lambda: response.files(item)["video"][0])
    return excerpt(whole, [(0, item.inputs["cut_s"])])

"""Partner-Bench's rubrics, and what judges and human raters are shown of a reply.

They always get the whole history, and never the real next turn.
"""

from collections.abc import Iterator
from pathlib import Path

from avdialog.base.errors import InputError
from avdialog.benchmarks.partner.protocol import clip_start
from avdialog.benchmarks.partner.settings import PartnerSettings
from avdialog.benchmarks.partner.tasks import IQ_TAGS
from avdialog.judging.case import CaseSection, RatingCase, Response
from avdialog.judging.rubric import RatingSpec, Rubric, read_rubric
from avdialog.media.excerpt import excerpt, sound_excerpt
from avdialog.media.files import MediaFile
from avdialog.models.base import Attachment

CONTENT, PROSODY = "content", "prosody"
STEP = "reply"
LINGUISTIC = ("persona", "cohesion")
PROSODIC = ("naturalness", "affect")


def ratings(settings: PartnerSettings) -> list[RatingSpec]:
    """Return the content and prosody ratings to collect."""
    content = _load_rubric(CONTENT, settings.content_rubric, {*IQ_TAGS, *LINGUISTIC})
    prosody = _load_rubric(PROSODY, settings.prosody_rubric, set(PROSODIC))
    return [
        RatingSpec(CONTENT, content, _content_cases),
        RatingSpec(PROSODY, prosody, _prosody_cases, acoustic=True),
    ]


def _load_rubric(role: str, chosen: str | None, dimensions: set[str]) -> Rubric:
    rubric = read_rubric(chosen or Path(__file__).parent / "rubrics" / f"{role}.toml")
    if rubric.criteria.keys() != dimensions:
        raise InputError(
            f"{chosen} has other criteria than the {role} score is made of.",
            f"give it exactly {', '.join(sorted(dimensions))}.",
        )
    return rubric


def _content_cases(subject: Response) -> list[RatingCase]:
    inputs, hidden, text = subject.item.inputs, subject.item.hidden, subject.reply.output["text"]
    sections = [CaseSection("The picture", Attachment("video", _video(subject), sound=False))]
    sections += _history_sections(subject)
    sections.append(CaseSection("The role that was taken", inputs["role"]))
    if inputs["persona"]:
        sections.append(CaseSection("About that speaker", inputs["persona"]))
    sections += [CaseSection("A fact of the picture", each["fact"]) for each in hidden["evidence"]]
    sections.append(CaseSection("The turn to rate", text))
    criteria = [*hidden["iq_tags"], *LINGUISTIC]
    return [RatingCase(STEP, sections, text, empty=not text.strip(), criteria=criteria)]


def _prosody_cases(subject: Response) -> list[RatingCase]:
    inputs, output = subject.item.inputs, subject.reply.output
    history, audio = inputs["history"], output.get("audio")
    last = sound_excerpt(_video(subject), clip_start(history, len(history) - 1), inputs["cut_s"])
    sections = [
        *_history_sections(subject),
        CaseSection("The last turn", Attachment("audio", last)),
    ]
    if audio:
        sections.append(
            CaseSection("The reply to rate", Attachment("audio", subject.audio.file(audio)))
        )
    return [RatingCase(STEP, sections, output["text"], empty=not audio)]


def _history_sections(subject: Response) -> Iterator[CaseSection]:
    for number, turn in enumerate(subject.item.inputs["history"], 1):
        yield CaseSection(f"Turn {number}", f"{turn['speaker']}: {turn['text']}")


def _video(subject: Response) -> MediaFile:
    """Return the video up to the cut. The dataset is opened only when the file is read."""
    item = subject.item
    whole = MediaFile(item.inputs["video"], lambda: subject.files(item)["video"][0].read())
    return excerpt(whole, [(0, item.inputs["cut_s"])])

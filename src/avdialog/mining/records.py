"""Records that all mining stages share: stage names, inputs, the manifest and `Drop`."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from avdialog.base.errors import unknown_name_error
from avdialog.base.writers import digest

FORMAT = 1
SOURCE, LISTEN, SPEAKERS, FILTER, CONTRAST, REVIEW = STAGES = (
    "source",
    "listen",
    "speakers",
    "filter",
    "contrast",
    "review",
)


class Drop(Exception):
    """An input is unsuitable, so a retry would not help. A failure is an `ItemError`."""

    def __init__(self, reason: str, detail: str = "") -> None:
        super().__init__(reason, detail)
        #: The funnel's name for it, such as "no_speech".
        self.reason = reason
        #: What was measured, for a person to read.
        self.detail = detail

    def __str__(self) -> str:
        return f"{self.reason}: {self.detail}" if self.detail else self.reason


def stage_number(stage: str) -> int:
    return STAGES.index(stage) + 1


def parse_stage(name: str | int) -> str:
    """Return the stage that a name or number refers to.

    >>> parse_stage("3"), parse_stage("Filter")
    ('speakers', 'filter')
    """
    known = {**{stage: stage for stage in STAGES}, **{str(stage_number(s)): s for s in STAGES}}
    if str(name).lower() not in known:
        raise unknown_name_error("stage", str(name), known)
    return known[str(name).lower()]


class PipelineSettings(BaseModel):
    """The settings of stages 1, 4 and 5."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    #: A shorter video, in seconds, is `too_short`.
    min_duration_s: float = Field(default=10, ge=0)
    #: A cookies file for yt-dlp, whose own configuration is not read.
    cookies: str | None = None
    #: The most turns in one request of stage 4.
    window_turns: int = Field(default=40, ge=3, le=500)
    #: The most characters of transcript in one request of stage 4.
    window_chars: int = Field(default=12_000, ge=600, le=200_000)
    #: The most target turns from one such request.
    max_targets: int = Field(default=5, ge=1, le=500)
    #: The fewest words in a target turn.
    min_reply_words: int = Field(default=3, ge=1)
    #: The fewest characters in a target turn, in a script without spaces.
    min_reply_han: int = Field(default=5, ge=1)
    #: The most turns in an item's clip.
    history_turns: int = Field(default=16, ge=2, le=500)
    #: The longest clip, in seconds. If two turns are longer, the target is `long_turns`.
    max_clip_s: float = Field(default=300, gt=0, le=3600)
    #: The longest side of a clip, in pixels.
    max_side: int = Field(default=1280, ge=16, le=8192)
    #: The least rating that the reply with the picture must get.
    min_score: int = Field(default=4, ge=1, le=5)
    #: Its least lead over the rating of the reply from sound alone.
    min_lead: int = Field(default=1, ge=0, le=4)


class InputEntry(BaseModel):
    """One input: a file, or a URL to be fetched."""

    #: The name in reports. It includes no folder above the one that the user gave.
    name: str
    #: The VIDEOS argument that named it.
    origin: str
    path: str | None = None
    url: str | None = None
    licence: str | None = None
    topic: str | None = None
    lang: str | None = None
    rttm: str | None = None
    rttm_hash: str | None = None
    #: Changes whenever the file may have changed.
    stamp: str = ""
    #: Counts the commands that brought new inputs. Of duplicates, the earliest stays.
    batch: int = 0

    @property
    def place(self) -> str:
        return self.path or self.url or ""

    @property
    def key(self) -> str:
        return digest([self.place, self.stamp])


class MiningModelRecord(BaseModel):
    """The stored label and identity of the model or the judge."""

    label: str
    #: The settings that decide its answers.
    identity: dict[str, Any]


class MiningManifest(BaseModel):
    """A mining folder's inputs, settings and models."""

    format: int = FORMAT
    entries: list[InputEntry] = Field(default_factory=list)
    #: Each query of a topic tree, with its error if it failed.
    searches: dict[str, str] = Field(default_factory=dict)
    #: The settings of all stages, by name.
    settings: dict[str, Any] = Field(default_factory=dict)
    model: MiningModelRecord | None = None
    #: None where the model is its own judge.
    judge: MiningModelRecord | None = None
    #: By stage, a digest of all that decides its results. Results under another are not read.
    recipes: dict[str, str] = Field(default_factory=dict)
    versions: dict[str, str] = Field(default_factory=dict)

    @property
    def pipeline(self) -> PipelineSettings:
        own = {k: v for k, v in self.settings.items() if k in PipelineSettings.model_fields}
        return PipelineSettings(**own)

    def variant(self, stage: str, given: Any = None) -> str:
        """Return the journal variant under which a stage stores its result for `given`."""
        return digest([self.recipes.get(stage), given])


def make_encodable(text: str) -> str:
    r"""Escape stray bytes in a file name or a model's text, since one would stop every export.

    >>> make_encodable("caf\udce9\0.mp4")
    'caf\\udce9.mp4'
    """
    return text.replace("\0", "").encode(errors="backslashreplace").decode()


def file_stamp(path: Path) -> str:
    """Return a file's size and modification time as one string."""
    status = path.stat()
    return f"{status.st_size}-{status.st_mtime_ns}"

"""A mining folder: the exported dataset at its top, and all working files under `mining/`."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from avdialog.base.errors import InputError
from avdialog.base.validation import read_stored
from avdialog.base.writers import digest, write_json
from avdialog.media.files import MediaFile
from avdialog.mining.duplicates import DuplicateFinder
from avdialog.mining.records import FORMAT, STAGES, MiningManifest, file_stamp, stage_number
from avdialog.mining.state import PipelineState, StageOutput, TargetTurn
from avdialog.runs.folder import MANIFEST
from avdialog.runs.journal import Journal
from avdialog.runs.manifest import library_versions
from avdialog.runs.model_identity import ModelCheckedJournal

WORK_DIR = "mining"
#: The licence of a video for which neither the user nor its site gave one.
UNKNOWN = "unknown"


class RatedReply(NamedTuple):
    """The model's reply for the target turn, with the judge's score and reason."""

    text: str
    score: int
    reason: str


@dataclass(frozen=True)
class Candidate:
    """A turn that passed stage 5. Its media is cut from the source video when it is read."""

    #: A row of Partner-Bench's layout, with times in the clip. It names the media files.
    row: dict[str, Any]
    clip: MediaFile
    #: The real next turn, with its picture.
    target_clip: MediaFile
    reference_audio: MediaFile
    #: Keyed by "audio" and "audio_video".
    replies: dict[str, RatedReply]
    doubts: list[str]


def is_mining_folder(folder: Path) -> bool:
    return (folder / WORK_DIR / MANIFEST).is_file()


class MiningFolder:
    """A mining folder's manifest and journals."""

    def __init__(self, folder: Path, manifest: MiningManifest) -> None:
        self.folder, self.work, self.manifest = folder, folder / WORK_DIR, manifest
        folders = {stage: self.work / f"{stage_number(stage)}-{stage}" for stage in STAGES[:-1]}
        self._journal_folders = list(folders.values())
        self.journals = {stage: Journal(path) for stage, path in folders.items()}
        self._duplicates = DuplicateFinder()

    @classmethod
    def open(cls, folder: Path) -> "MiningFolder":
        """Open an existing folder. This takes no lock, so it works while mining is going on."""
        if not is_mining_folder(folder):
            raise InputError(
                f"{folder} is not a mining folder: it has no {WORK_DIR}/{MANIFEST}.",
                "give the folder that `avdialog mine --out` named.",
            )
        return cls(folder, read_stored(MiningManifest, folder / WORK_DIR / MANIFEST, FORMAT))

    @cached_property
    def answers(self) -> dict[str, ModelCheckedJournal]:
        """The journals of all paid requests, keyed by "model" and "judge"."""
        answers, processes_dir = self.work / "answers", self.work / ".mined"
        return {
            party: ModelCheckedJournal(answers / party, processes_dir=processes_dir)
            for party in ("model", "judge")
        }

    def save(self) -> None:
        """Write the manifest. The caller must hold the folder's lock."""
        self.manifest.versions |= library_versions()
        write_json(self.work / MANIFEST, self.manifest.model_dump(exclude_none=True))

    def pipeline_state(self) -> PipelineState:
        """Reload the journals and return the pipeline's current state."""
        for journal in self.journals.values():
            journal.reload()
        return PipelineState(self.work, self.manifest, self.journals, self._duplicates)

    def stamp(self) -> list[str]:
        """Return a value that changes when `mine` writes. Its first part is the manifest's."""
        journals = (file for journal in self._journal_folders for file in journal.glob("*.jsonl"))
        return [file_stamp(file) for file in (self.work / MANIFEST, *sorted(journals))]

    def candidates(self) -> list[Candidate]:
        """Return the turns that passed stage 5."""
        side, passed = self.manifest.pipeline.max_side, self.pipeline_state().passed
        return [make_candidate(target, result, side) for target, result in passed]


def make_candidate(target: TargetTurn, result: StageOutput, max_side: int) -> Candidate:
    """Build the candidate item for a target turn from its stage 5 result."""
    conversation, cut = target.conversation, target.cut
    video, entry = conversation.video, conversation.video.entry
    labels = {name: result[name] for name in ("persona", "iq_tags", "evidence")}
    # Decisions are stored by id, so it must change with the content that a reviewer saw.
    name = f"{video.id[:8]}-{round(cut.end):05d}-{digest([target.identity(), labels])[:8]}"
    clip = lazy_clip(target, cut.start, cut.end, max_side, f"clips/{name}.mp4")
    real = lazy_clip(target, cut.end, cut.target_end, max_side, f"targets/{name}.mp4")
    audio = lazy_audio(target, cut.end, cut.target_end, f"references/{name}.wav")
    row = {
        "id": name,
        "group_id": video.id,
        "source": entry.url or entry.name,
        "licence": entry.licence or video.web.get("licence") or UNKNOWN,
        "lang": conversation.lang,
        "topic": entry.topic or "",
        "speech": "recorded",
        "video": clip.name,
        "cut_s": cut.length,
        "history": cut.history,
        "role": cut.role,
        **labels,
        "reference": {"text": cut.text, "audio": audio.name},
        "provenance": {
            "labels": "model-labelled",
            **conversation.facts,
            **result["provenance"],
            **{key: video.web[key] for key in ("title", "uploader") if video.web.get(key)},
            "start_s": cut.start,
        },
    }
    replies = {condition: RatedReply(**each) for condition, each in result["replies"].items()}
    doubts = [*conversation.doubts, *cut.doubts, *result["doubts"]]
    return Candidate(row, clip, real, audio, replies, doubts)


def lazy_clip(target: TargetTurn, start: float, end: float, max_side: int, name: str) -> MediaFile:
    """Return an excerpt of the target's video, which is cut when it is read."""
    from avdialog.media.excerpt import excerpt

    video = target.conversation.video
    return MediaFile(name, lambda: excerpt(video.file(), [(start, end)], max_side=max_side))


def lazy_audio(target: TargetTurn, start: float, end: float, name: str) -> MediaFile:
    """Return an excerpt of the target's soundtrack, which is cut when it is read."""
    from avdialog.media.excerpt import sound_excerpt

    video = target.conversation.video
    return MediaFile(name, lambda: sound_excerpt(video.file(), start, end))

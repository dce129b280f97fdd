"""The model and the judge of stages 4 and 5, with their prompts and journalled requests."""

import asyncio
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

from avdialog.base.errors import InputError, ItemError
from avdialog.base.progress import print_status
from avdialog.base.readers import read_toml
from avdialog.base.writers import digest
from avdialog.judging.rubric import read_rubric
from avdialog.mining.records import MiningManifest, MiningModelRecord
from avdialog.mining.state import TurnRecord
from avdialog.models.base import Attachment, Message
from avdialog.models.client import LLMClient, ParseAnswer, quote_for_prompt
from avdialog.models.settings import ModelSettings, components
from avdialog.runs.journal import JournalRecord
from avdialog.runs.model_identity import METADATA_KEYS, PARTY, ModelCheckedJournal, signature_suffix
from avdialog.runs.requests import metered

PROMPTS = read_toml(Path(__file__).with_name("prompts.toml"))
RUBRIC = read_rubric(Path(__file__).with_name("contrast.toml"))
_MAX_TURN_CHARS = 1500

MODEL, JUDGE = "model", "judge"


def build_messages(stage: str, *parts: str | Attachment) -> tuple[Message, ...]:
    """Return a stage's system message, and a user message of `parts`."""
    system = f"{PROMPTS[stage]['system']}\n{PROMPTS['data']}"
    return Message("system", (system,)), Message("user", parts)


def shorten_turn(text: str, most: int = _MAX_TURN_CHARS) -> str:
    """Cut the middle out of a long turn. Its ends connect it to the turns around it."""
    return text if len(text) <= most else f"{text[: most // 2]} [...] {text[-(most // 2) :]}"


def format_transcript(turns: Iterable[TurnRecord]) -> str:
    return "".join(
        f"{turn['speaker']}: {quote_for_prompt(shorten_turn(turn['text']))}\n" for turn in turns
    )


def missing_model_error() -> InputError:
    return InputError(
        "stages 4 and 5 need a model that hears and sees, and --model names none.",
        "give one such as --model gemini-3.8-flash, or stop before them with --until speakers.",
    )


class MiningModels:
    """The clients of the model and the judge.

    Only a cascade's `[answer]` part is used, since stage 2 does ASR and no TTS is needed.
    """

    def __init__(self, model: ModelSettings | None, judge: ModelSettings | None) -> None:
        given = {party: each for party, each in ((MODEL, model), (JUDGE, judge)) if each}
        self.settings = {party: each.answering for party, each in given.items()}
        self._stages = components(model.identity()) if model else {}
        self._clients = {
            p: LLMClient(each, cache=False, part=p) for p, each in self.settings.items()
        }
        self._records = {
            party: MiningModelRecord(label=each.label(), identity=each.identity())
            for party, each in self._clients.items()
        }
        if "hear" in self._stages:
            self._records[MODEL].identity["hears"] = False
        if len(given) == 2 and self.settings[MODEL] == self.settings[JUDGE]:
            self._clients[JUDGE] = self._clients[MODEL]  # so that its weights are loaded once
        self._hears: bool | None = None

    def sign(self, manifest: MiningManifest) -> None:
        """Record the models in the manifest. One that this command omits keeps its record."""
        manifest.model = self._records.get(MODEL, manifest.model)
        manifest.judge = self._records.get(JUDGE, manifest.judge)

    def party(self, name: str, manifest: MiningManifest) -> LLMClient:
        """Return the client of the "model" or the "judge". The model is the default judge."""
        if MODEL not in self._clients:
            raise missing_model_error()
        if name == JUDGE and JUDGE not in self._clients and manifest.judge:
            raise InputError(
                f"this folder's judge is {manifest.judge.label}, and --judge names none.",
                "give it again, or name another to have every turn rated anew.",
            )
        return self._clients.get(name, self._clients[MODEL])

    async def check_for_contrast(self, manifest: MiningManifest) -> bool:
        """Return whether the model takes audio. Raise if it cannot run stage 5 at all."""
        if self._hears is None:
            model, judge = self.party(MODEL, manifest), self.party(JUDGE, manifest)
            label = model.settings.label
            if "see" in self._stages or "video" not in (await model.open()).takes:
                raise InputError(
                    f"{label} does not see video, and stage 5 asks what the picture adds.",
                    "give a --model that does, or stop before it with --until filter.",
                )
            await judge.open()
            self._hears = "hear" not in self._stages and await model.hears()
            if not self._hears:
                print_status(
                    f"warning: {label} does not hear, so it reads the transcript. Items say so."
                )
            if judge is model:
                print_status(
                    f"warning: {label} rates its own replies. --judge names another judge."
                )
        return self._hears

    async def close(self) -> None:
        for client in self._clients.values():
            await client.close()


class JournalledClient:
    """A client for the model or the judge that reuses the answers stored in its journal."""

    def __init__(self, client: LLMClient, journal: ModelCheckedJournal) -> None:
        self._party = client.label()
        self._client, self._journal = client, journal
        self._identity = client.identity()
        #: Two turns of a video may need the same answer at the same time.
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    @property
    def label(self) -> str:
        """The client's label, naming the model that actually answered if that differs."""
        return self._party + signature_suffix(self._journal.answers(self._party))

    async def ask(
        self,
        kind: str,
        video: str,
        messages: tuple[Message, ...],
        read: ParseAnswer,
        schema: Mapping[str, Any],
    ) -> Mapping[str, Any]:
        """Return the parsed answer, from the journal if it is there.

        An attachment's name must identify its content, so that a stored answer is found without
        cutting the clip.
        """
        content = [[m.role, *map(_part_identity, m.parts)] for m in messages]
        key = f"{video}-{digest([self._identity, content, schema])}"
        async with self._locks.setdefault(key, asyncio.Lock()):
            record = self._journal.get(key, kind)
            if record is None or record.failed:
                with metered() as used:
                    try:
                        record = await self._client.verdict(key, messages, read, schema=schema)
                    except asyncio.CancelledError:
                        if used:  # A stop between two tries has paid for the first.
                            error = {"error": "stopped"}
                            self._keep(
                                kind, JournalRecord(key, "", "stopped", "failed", error, used)
                            )
                        raise
                self._keep(kind, record)
        if record.failed:
            raise ItemError(f"{kind}: {record.output['error']}")
        return {name: value for name, value in record.output.items() if name not in METADATA_KEYS}

    def _keep(self, kind: str, record: JournalRecord) -> None:
        output = {**record.output, PARTY: self._party}
        self._journal.add([replace(record, variant=kind, output=output)])


def _part_identity(part: str | Attachment) -> Any:
    return part if isinstance(part, str) else [part.kind, part.file.name, part.sound]

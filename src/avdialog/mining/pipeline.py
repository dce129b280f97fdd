"""Doing the tasks of stages 1 to 5 that have no result yet."""

import asyncio
import threading
import time
from collections.abc import Awaitable, Callable, Mapping
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from avdialog.base.errors import InputError, ItemError
from avdialog.base.extras import require_extras
from avdialog.base.progress import LOG_EVERY_SECONDS, say
from avdialog.media.decoder import check_decoder
from avdialog.mining import listening, source, speakers
from avdialog.mining.asking import Asker, OutOfMoneyError, Till
from avdialog.mining.contrast import Trial
from avdialog.mining.crew import JUDGE, MODEL, Crew
from avdialog.mining.drops import Drop
from avdialog.mining.filtering import choose_targets
from avdialog.mining.fingerprint import same_soundtrack
from avdialog.mining.folder import Mine
from avdialog.mining.recipes import MiningSettings
from avdialog.mining.records import (
    CONTRAST,
    FILTER,
    LISTEN,
    SOURCE,
    SPEAKERS,
    STAGES,
    Entry,
    encodable,
    number,
)
from avdialog.mining.survey import Pair, Survey, Task, Video
from avdialog.mining.web import Web
from avdialog.runs.budget import Budget
from avdialog.runs.jobs import Job
from avdialog.runs.journal import Line
from avdialog.runs.scheduler import work_through

Progress = Callable[[float], None]
Work = Callable[[Any], Awaitable[Mapping[str, Any]]]
#: One video is fetched while another is examined.
_SOURCE_WINDOW = 2


class Pipeline:
    """Each model is loaded when there is work for it, and not before."""

    def __init__(
        self, mine: Mine, settings: MiningSettings, crew: Crew, concurrency: int | None
    ) -> None:
        self.mine, self._settings, self._crew = mine, settings, crew
        self._concurrency = concurrency
        self._listeners: dict[str | None, listening.Listener] = {}

    @cached_property
    def web(self) -> Web:
        return Web(self._settings.pipeline.cookies)

    def _listener(self, lang: str | None) -> listening.Listener:
        """For the videos whose manifest gives this language. Only the latest is kept."""
        if lang not in self._listeners:
            self._listeners.clear()
            stated = {"assume_language": lang} if lang else {}
            settings = self._settings.listening.model_copy(update=stated)
            self._listeners[lang] = listening.Listener(settings)
        return self._listeners[lang]

    @cached_property
    def _diariser(self) -> speakers.Diariser:
        return speakers.Diariser(self._settings.speakers)

    async def check(self, until: str, *, searching: bool) -> None:
        """Raise now what a stage that may get work would raise after the slow ones before it."""
        tasks = self.mine.survey().tasks
        first = 1 if searching else min((number(s) for s in tasks if tasks[s]), default=len(STAGES))
        reached = STAGES[first - 1 : min(number(until), number(CONTRAST))]
        entries = (task.subject for task in tasks[SOURCE] if isinstance(task.subject, Entry))
        if searching or any(not entry.path for entry in entries):
            _ = self.web
        if CONTRAST in reached:
            await self._crew.check_for_contrast(self.mine.manifest)
        elif FILTER in reached:
            await self._crew.party(MODEL, self.mine.manifest).open()
        extras = ["torch", "speech"] if LISTEN in reached else []
        if SPEAKERS in reached and self._settings.speakers.speaker_model == "resemblyzer":
            extras.append("speakers")
        require_extras("Mining", *extras)
        if SOURCE in reached or CONTRAST in reached:
            check_decoder()

    async def run(
        self, stage: str, until: str, chosen: Callable[[Task], bool], budget: Budget | None
    ) -> str | None:
        """Return why the stage stopped, if it did so early."""
        survey = self.mine.survey()
        own = list(filter(chosen, survey.tasks[stage]))
        if not own:
            return None
        if stage == LISTEN:
            own.sort(key=lambda task: task.subject.entry.lang or "")
            if until != LISTEN:
                _ = self._diariser
            self._listener(own[0].subject.entry.lang)
        tasks = {(task.job.item.key, task.job.variant): task for task in own}
        work, window = await self._work(stage, survey, budget)

        async def do(job: Job) -> Line:
            try:
                output = await work(tasks[job.item.key, job.variant].subject)
            except Drop as drop:
                output = {"drop": drop.reason, "detail": drop.detail}
            return Line(job.item.key, output=output)

        jobs, title = [task.job for task in tasks.values()], f"Stage {number(stage)}, {stage}"
        try:
            return await work_through(
                jobs.__iter__, do, self.mine.journals[stage], window=window, title=title
            )
        except OutOfMoneyError as error:
            return str(error)
        finally:
            for journal in self.mine.answers.values():
                journal.close()
            self._listeners.clear()  # A local model of stage 5 may need the memory.

    async def compare(self) -> None:
        """End stage 1, once all videos have fingerprints. An answer may bring up another pair."""
        tried: set[str] = set()
        while True:
            pairs = (t for t in self.mine.survey().tasks[SOURCE] if isinstance(t.subject, Pair))
            if not (new := {task.job.item.key for task in pairs} - tried):
                return
            tried |= new
            await self.run(SOURCE, SOURCE, partial(_is_among, new), None)

    async def _work(self, stage: str, survey: Survey, budget: Budget | None) -> tuple[Work, int]:
        if stage == SOURCE:
            return self._source, _SOURCE_WINDOW
        if stage == LISTEN:
            return self._listen, 1
        if stage == SPEAKERS:
            _ = self._diariser
            return lambda video: self._split(video, survey), 1
        manifest, own = self.mine.manifest, self._settings.pipeline
        till = Till(budget, self.mine.answers)
        model, window = await self._asker(MODEL, till)
        if stage == FILTER:
            return lambda conversation: choose_targets(conversation, model, own), window
        hears = await self._crew.check_for_contrast(manifest)
        judge, _ = await self._asker(JUDGE, till)
        return lambda target: Trial(target, model, judge, own, hears=hears).run(), window

    async def _asker(self, party: str, till: Till) -> tuple[Asker, int]:
        judge, journal = self._crew.party(party, self.mine.manifest), self.mine.answers[party]
        await judge.open()
        journal.reload()
        return Asker(judge, journal, till), judge.window(self._concurrency)

    async def _source(self, entry: Entry | Pair) -> Mapping[str, Any]:
        if isinstance(entry, Pair):
            return await _blocking(entry.second.entry.name, partial(_compared, entry))
        path, more = Path(entry.place), {}
        if not entry.path:
            path, more["web"] = await source.fetch(entry, self.mine.work, self.web)
        found = await _blocking(entry.name, lambda told: source.examine(entry.name, path, told))
        return {**found, **more}

    async def _listen(self, video: Video) -> Mapping[str, Any]:
        listener = self._listener(video.entry.lang)
        heard = await _blocking(video.entry.name, lambda told: listener.listen(video.file(), told))
        return {**heard, "facts": listener.facts()}

    async def _split(self, video: Video, survey: Survey) -> Mapping[str, Any]:
        diariser, heard = self._diariser, dict(survey.heard(video))
        rttm = Path(video.entry.rttm) if video.entry.rttm else None
        try:
            split = await _blocking(
                video.entry.name, lambda told: diariser.turns(video.file(), heard, rttm, told)
            )
        except InputError as error:
            if rttm is None:
                raise
            raise ItemError(str(error)) from error  # One bad file must not hold up the others.
        return {**split, "facts": {"rttm": encodable(rttm.name)} if rttm else diariser.facts()}


def _is_among(keys: set[str], task: Task) -> bool:
    return task.job.item.key in keys


def _compared(pair: Pair, told: Progress) -> dict[str, Any]:
    files, length = (pair.first.file(), pair.second.file()), max(pair.second.duration, 1)
    return {"same": same_soundtrack(*files, lambda seconds: told(seconds / length))}


async def _blocking(name: str, work: Callable[[Progress], dict[str, Any]]) -> dict[str, Any]:
    """Run `work` in a thread. It says how far it is, and ends there once the command is stopped."""
    stopped, shown = threading.Event(), time.monotonic()

    def told(share: float) -> None:
        nonlocal shown
        if stopped.is_set():
            raise asyncio.CancelledError
        if time.monotonic() - shown >= LOG_EVERY_SECONDS:
            shown = time.monotonic()
            say(f"  {name}: {min(share, 1):.0%}")

    try:
        return await asyncio.to_thread(work, told)
    finally:
        stopped.set()

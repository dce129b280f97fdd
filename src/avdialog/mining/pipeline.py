"""Running the pending tasks of stages 1 to 5."""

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
    """The runner of stages 1 to 5. It loads each model only when there is work for it."""

    def __init__(
        self, mine: Mine, settings: MiningSettings, crew: Crew, concurrency: int | None
    ) -> None:
        self.mine, self._settings, self._models = mine, settings, crew
        self._concurrency = concurrency
        self._transcribers: dict[str | None, listening.Listener] = {}

    @cached_property
    def web(self) -> Web:
        return Web(self._settings.pipeline.cookies)

    def _transcriber(self, lang: str | None) -> listening.Listener:
        """Return the transcriber for videos stated to be in `lang`. Only the latest is cached."""
        if lang not in self._transcribers:
            self._transcribers.clear()
            stated = {"assume_language": lang} if lang else {}
            settings = self._settings.listening.model_copy(update=stated)
            self._transcribers[lang] = listening.Listener(settings)
        return self._transcribers[lang]

    @cached_property
    def _diariser(self) -> speakers.Diariser:
        return speakers.Diariser(self._settings.speakers)

    async def check(self, until: str, *, searching: bool) -> None:
        """Raise now any setup error that a later stage would raise after the slow ones."""
        tasks = self.mine.survey().tasks
        first = 1 if searching else min((number(s) for s in tasks if tasks[s]), default=len(STAGES))
        reached = STAGES[first - 1 : min(number(until), number(CONTRAST))]
        entries = (task.subject for task in tasks[SOURCE] if isinstance(task.subject, Entry))
        if searching or any(not entry.path for entry in entries):
            _ = self.web
        if CONTRAST in reached:
            await self._models.check_for_contrast(self.mine.manifest)
        elif FILTER in reached:
            await self._models.party(MODEL, self.mine.manifest).open()
        extras = ["torch", "speech"] if LISTEN in reached else []
        if SPEAKERS in reached and self._settings.speakers.speaker_model == "resemblyzer":
            extras.append("speakers")
        require_extras("Mining", *extras)
        if SOURCE in reached or CONTRAST in reached:
            check_decoder()

    async def run(
        self, stage: str, until: str, chosen: Callable[[Task], bool], budget: Budget | None
    ) -> str | None:
        """Run a stage's `chosen` tasks. Return why it stopped early, or None."""
        survey = self.mine.survey()
        own = list(filter(chosen, survey.tasks[stage]))
        if not own:
            return None
        if stage == LISTEN:
            own.sort(key=lambda task: task.subject.entry.lang or "")
            if until != LISTEN:
                _ = self._diariser
            self._transcriber(own[0].subject.entry.lang)
        tasks = {(task.job.item.key, task.job.variant): task for task in own}
        work, window = await self._stage_worker(stage, survey, budget)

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
            self._transcribers.clear()  # A local model of stage 5 may need the memory.

    async def compare(self) -> None:
        """Finish stage 1 by comparing likely duplicates. A result may bring up another pair."""
        tried: set[str] = set()
        while True:
            pairs = (t for t in self.mine.survey().tasks[SOURCE] if isinstance(t.subject, Pair))
            if not (new := {task.job.item.key for task in pairs} - tried):
                return
            tried |= new
            await self.run(SOURCE, SOURCE, partial(_is_among, new), None)

    async def _stage_worker(
        self, stage: str, survey: Survey, budget: Budget | None
    ) -> tuple[Work, int]:
        if stage == SOURCE:
            return self._source, _SOURCE_WINDOW
        if stage == LISTEN:
            return self._transcribe, 1
        if stage == SPEAKERS:
            _ = self._diariser
            return lambda video: self._diarize(video, survey), 1
        manifest, own = self.mine.manifest, self._settings.pipeline
        request_budget = Till(budget, self.mine.answers)
        model, window = await self._client(MODEL, request_budget)
        if stage == FILTER:
            return lambda conversation: choose_targets(conversation, model, own), window
        hears = await self._models.check_for_contrast(manifest)
        judge, _ = await self._client(JUDGE, request_budget)
        return lambda target: Trial(target, model, judge, own, hears=hears).run(), window

    async def _client(self, party: str, request_budget: Till) -> tuple[Asker, int]:
        judge, journal = self._models.party(party, self.mine.manifest), self.mine.answers[party]
        await judge.open()
        journal.reload()
        return Asker(judge, journal, request_budget), judge.window(self._concurrency)

    async def _source(self, entry: Entry | Pair) -> Mapping[str, Any]:
        if isinstance(entry, Pair):
            return await _in_thread(entry.second.entry.name, partial(_compare_pair, entry))
        path, more = Path(entry.place), {}
        if not entry.path:
            path, more["web"] = await source.fetch(entry, self.mine.work, self.web)
        found = await _in_thread(
            entry.name, lambda progress: source.examine(entry.name, path, progress)
        )
        return {**found, **more}

    async def _transcribe(self, video: Video) -> Mapping[str, Any]:
        listener = self._transcriber(video.entry.lang)
        heard = await _in_thread(
            video.entry.name, lambda progress: listener.listen(video.file(), progress)
        )
        return {**heard, "facts": listener.facts()}

    async def _diarize(self, video: Video, survey: Survey) -> Mapping[str, Any]:
        diariser, heard = self._diariser, dict(survey.heard(video))
        rttm = Path(video.entry.rttm) if video.entry.rttm else None
        try:
            split = await _in_thread(
                video.entry.name,
                lambda progress: diariser.turns(video.file(), heard, rttm, progress),
            )
        except InputError as error:
            if rttm is None:
                raise
            raise ItemError(str(error)) from error  # One bad file must not hold up the others.
        return {**split, "facts": {"rttm": encodable(rttm.name)} if rttm else diariser.facts()}


def _is_among(keys: set[str], task: Task) -> bool:
    return task.job.item.key in keys


def _compare_pair(pair: Pair, progress: Progress) -> dict[str, Any]:
    files, length = (pair.first.file(), pair.second.file()), max(pair.second.duration, 1)
    return {"same": same_soundtrack(*files, lambda seconds: progress(seconds / length))}


async def _in_thread(name: str, work: Callable[[Progress], dict[str, Any]]) -> dict[str, Any]:
    """Run `work` in a thread, with a callback that logs progress and raises once cancelled."""
    stopped, shown = threading.Event(), time.monotonic()

    def progress(share: float) -> None:
        nonlocal shown
        if stopped.is_set():
            raise asyncio.CancelledError
        if time.monotonic() - shown >= LOG_EVERY_SECONDS:
            shown = time.monotonic()
            say(f"  {name}: {min(share, 1):.0%}")

    try:
        return await asyncio.to_thread(work, progress)
    finally:
        stopped.set()

"""The cases of some runs for people to rate, and each rater's progress through them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from avdialog.annotation.cases import RateableCase, rateable_cases, reply_digest, rubrics_of
from avdialog.base.errors import InputError
from avdialog.base.paths import Location
from avdialog.base.tables import JSON_NAME
from avdialog.base.writers import digest
from avdialog.catalog.loader import private_keys
from avdialog.engine.report import open_run
from avdialog.judging.human_ratings import RATINGS, RatingsFile, rater_key
from avdialog.judging.rubric import Rubric, criteria_of
from avdialog.media.decoder import check_decoder
from avdialog.models.base import Attachment
from avdialog.reports.legend import ScoreInfo, describe
from avdialog.reports.run_media import files_as_answered
from avdialog.runs.cache import first_difference
from avdialog.web.review import OUT_OF_DATE, RaterError, check_rater_name

#: Other programs would take such a file for their own format.
_NOT_CSV = (".xlsx", ".xls", ".ods", ".parquet", ".toml", ".gz", ".zip")


class RatedRun:
    """A run whose replies are rated, and the file that holds its ratings."""

    def __init__(
        self, folder: Path, file: RatingsFile, data: Location | None, benchmark: Location | None
    ) -> None:
        self.folder, self.file, self.data, self._benchmark_file = folder, file, data, benchmark
        self._stamp = self._replies_stamp()
        self.benchmark, self.run = open_run(folder, benchmark)

    def check_reply(self, rated: RateableCase) -> None:
        """Raise if the folder now holds another reply, whose ratings this one's would spoil."""
        if (stamp := self._replies_stamp()) != self._stamp:
            self._stamp, (_, self.run) = stamp, open_run(self.folder, self._benchmark_file)
        reply = self.run.replies.get(rated.place.item, rated.place.variant)
        if not reply or reply_digest(reply) != rated.reply:
            raise InputError(
                f"{self.folder} no longer has the reply to {rated.place.item} that was rated.",
                "start `avdialog review` again.",
            )

    def _replies_stamp(self) -> list[tuple[str, int, int]]:
        files = sorted(self.folder.glob("replies/*.jsonl"))
        return [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files]


class CaseInRun(NamedTuple):
    """A case as one run holds it."""

    source: RatedRun
    rated: RateableCase


@dataclass(frozen=True)
class RatingForm:
    """One case to rate. `token` is its id on the page, which does not reveal the run."""

    token: str
    rubric: Rubric
    #: Whether the reply is rated by ear.
    listens: bool
    #: Runs that hold the very same case, such as Partner-Bench's real turn, share its ratings.
    copies: list[CaseInRun] = field(default_factory=list)

    @property
    def rated(self) -> RateableCase:
        return self.copies[0].rated

    @property
    def criteria(self) -> list[str]:
        return criteria_of(self.rubric, self.rated.case)


@dataclass(frozen=True)
class RaterProgress:
    """One rater's progress through the cases of one role."""

    role: str
    forms: Sequence[RatingForm]
    #: The rater's scores on each case, empty where there are none.
    scores: list[dict[str, int]]
    #: The position of the case that was saved last, or -1.
    latest: int

    @property
    def done(self) -> int:
        return sum(map(bool, self.scores))

    @property
    def positions(self) -> dict[str, int]:
        return {form.token: position for position, form in enumerate(self.forms)}

    def next_open(self, after: int) -> int | None:
        """Return the position of the next unrated case, wrapping round to skipped ones."""
        order = [*range(after + 1, len(self.scores)), *range(after + 1)]
        return next((position for position in order if not self.scores[position]), None)


class RatingSession:
    """The cases of some runs, for people to rate.

    Ratings are kept only in the files, so that tabs and restarts agree.
    """

    def __init__(
        self,
        runs: Sequence[Location],
        *,
        ratings: Location | None = None,
        data: Location | None = None,
        benchmark: Location | None = None,
    ) -> None:
        given = {Path(run).expanduser().resolve(): Path(run).expanduser() for run in runs}
        if ratings and len(given) > 1:
            raise InputError(
                "--ratings is for one run.", f"leave it out: each run gets its own {RATINGS}."
            )
        if ratings and (JSON_NAME.search(str(ratings)) or str(ratings).lower().endswith(_NOT_CSV)):
            raise InputError(f"{ratings} is no name for ratings, which are CSV.", "end it in .csv.")
        self.folders = list(given)
        self.files = [
            RatingsFile(Path(ratings or f / RATINGS).expanduser()) for f in given.values()
        ]
        self._runs = [
            RatedRun(folder, file, data, benchmark)
            for folder, file in zip(given.values(), self.files, strict=True)
        ]
        self._by_token: dict[str, RatingForm] = {}
        self._rubrics: dict[str, Rubric] = {}
        for source in self._runs:
            self._add_run(source)
        self._in_order = sorted(self._by_token.values(), key=_sort_key)
        #: By role.
        self.forms: dict[str, list[RatingForm]] = {}
        self.refresh()
        offered = [form for forms in self.forms.values() for form in forms]
        for source in self._runs:
            if not any(copy.source is source for form in offered for copy in form.copies):
                raise InputError(
                    f"{source.folder} has no reply to rate.",
                    "run a task that judges rate, such as dialogue or open questions.",
                )
        shown = (part for form in offered for _, part in form.rated.case.sections)
        if any(isinstance(part, Attachment) and part.kind == "video" for part in shown):
            check_decoder()
        for file in self.files:
            file.check()

    def _add_run(self, source: RatedRun) -> None:
        benchmark, run, replies = source.benchmark, source.run, {}
        files = files_as_answered(benchmark, run, source.data)
        for judge in rubrics_of(benchmark, run):
            for rated in rateable_cases(benchmark, run, judge, files):
                replies[rated.place] = rated.reply
                if rated.case.empty or not criteria_of(judge.rubric, rated.case):
                    continue
                rubric = self._rubrics.setdefault(judge.role, judge.rubric)
                if rubric != judge.rubric:
                    raise InputError(
                        f"{source.folder} has the rubric {judge.rubric.label}, and an earlier run "
                        f"has {rubric.label}, which would tell them apart.",
                        "review them one at a time.",
                    )
                copy, token = CaseInRun(source, rated), _content_digest(rated, rubric)
                while token in self._by_token and _has_other_media(self._by_token[token], copy):
                    token = digest(token)
                form = self._by_token.setdefault(token, RatingForm(token, rubric, judge.listens))
                form.copies.append(copy)
        for vote in source.file.votes():
            if vote.reply != replies.get(vote.place, vote.reply):
                raise InputError(
                    f"{vote.where}: it rates another reply to {vote.place.item} than "
                    f"{source.folder}'s.",
                    "move the file, or name another with --ratings.",
                )

    def refresh(self) -> None:
        """Leave out the cases of items that have been rejected for privacy by now."""
        private = {source: private_keys(source.run, source.data) for source in self._runs}
        forms: dict[str, list[RatingForm]] = {role: [] for role in self._rubrics}
        for form in self._in_order:
            if not any(rated.item.key in private[source] for source, rated in form.copies):
                forms[form.rated.place.role].append(form)
        self.forms = forms

    def tasks(self, role: str) -> list[tuple[str, ScoreInfo]]:
        """Describe the tasks that a role's cases are from, each with its benchmark's title."""
        copies = (copy for form in self.forms[role] for copy in form.copies)
        used = {(s.benchmark.title, rated.item.task): s.benchmark for s, rated in copies}
        return [(title, describe(used[title, task], task)) for title, task in sorted(used)]

    def find(self, token: object) -> RatingForm | None:
        """Return the case with this token, if it is still offered."""
        form = self._by_token.get(str(token))
        offered = form and any(each is form for each in self.forms[form.rated.place.role])
        return form if offered else None

    def progress(self, rater: object, role: object) -> RaterProgress:
        if not isinstance(role, str) or role not in self.forms:
            raise RaterError(OUT_OF_DATE)
        key, forms = rater_key(check_rater_name(rater)), self.forms[role]
        votes = {
            (file, vote.place, vote.rubric, vote.criterion): vote
            for file in self.files
            for vote in file.votes()
            if rater_key(vote.rater) == key
        }
        label = self._rubrics[role].label

        def saved(form: RatingForm) -> Iterator[tuple[float, dict[str, int]]]:
            for source, rated in form.copies:
                given = [votes.get((source.file, rated.place, label, c)) for c in form.criteria]
                if complete := [vote for vote in given if vote and all(given)]:
                    time = max(_seconds(vote.time) for vote in complete)
                    yield time, {vote.criterion: vote.score for vote in complete}

        unrated: tuple[float, dict[str, int]] = (0, {})
        last = [max(saved(form), key=lambda each: each[0], default=unrated) for form in forms]
        times = [(time, position) for position, (time, _) in enumerate(last) if time]
        scores = [scores for _, scores in last]
        return RaterProgress(role, forms, scores, max(times)[1] if times else -1)

    def save(self, rater: object, form: RatingForm, scores: object) -> None:
        """Validate a rater's scores for a case, and append them to each of its runs' files."""
        given = scores if isinstance(scores, Mapping) else {}
        valid = all(type(score) is int and score in form.rubric.scale for score in given.values())
        if not valid or set(given) != set(form.criteria):
            raise RaterError("Choose a level for every criterion, or skip this one.")
        name, ordered = check_rater_name(rater), {each: given[each] for each in form.criteria}
        for source, rated in form.copies:
            source.check_reply(rated)
        for source, rated in form.copies:
            source.file.add(name, rated.place, ordered, form.rubric.label, rated.reply)


def _seconds(time: datetime | None) -> float:
    return time.timestamp() if time else 0


def _content_digest(rated: RateableCase, rubric: Rubric) -> str:
    """Return a digest of a case's place and of all that is shown of it. No file is opened."""
    # The name of a reply's audio file has a hash of its bytes.
    shown = [
        (title, part if isinstance(part, str) else part.file.name)
        for title, part in rated.case.sections
    ]
    return digest([rated.place, rubric.label, rated.item.to_json(), rated.case.words, shown])


def _has_other_media(form: RatingForm, copy: CaseInRun) -> bool:
    """Return whether a run is known to have had other bytes under the same file names."""
    key = copy.rated.item.key
    theirs = [hashes for source, _ in form.copies for hashes in source.run.replies.media(key)]
    ours = copy.source.run.replies.media(key)
    return any(first_difference(one, other) for one in ours for other in theirs)


def _sort_key(form: RatingForm) -> tuple[str, str]:
    """Return a key that shuffles the cases, the same wherever the runs are and in any order."""
    keys = sorted(digest([s.run.manifest.model.label, r.place, r.reply]) for s, r in form.copies)
    # The least of several keys would put the cases that runs share, the real turns, first.
    return digest(keys) if keys[1:] else keys[0], form.token

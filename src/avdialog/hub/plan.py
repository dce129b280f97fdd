"""The plan of what `publish` uploads, and where. Planning builds nothing and needs no network."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

from avdialog.base.errors import InputError, first_few
from avdialog.base.paths import Location
from avdialog.benchmarks.base import Benchmark
from avdialog.benchmarks.registry import benchmark_class, open_suites
from avdialog.data.dataset import INDEX_FILE, DatasetIndex, read_index
from avdialog.data.hub import RepoType, hub_id, locate_dataset, repo_url
from avdialog.data.push import check_redistributable, has_private_seed
from avdialog.hub.wheel import ShippedFiles, find_shipped_files
from avdialog.leaderboard.hub_store import RESULTS_REPO, SPACE_REPO
from avdialog.metrics import metric_names

_NAME = re.compile(r"(?!.*(--|\.\.))\w([\w.-]{0,94}\w)?", re.ASCII)
#: What the Hub is reported to allow an account. It is not in its documentation.
SPACES_A_DAY = 20
#: In the card of every repository that `publish` may write to again.
TAG = "avdialog"
_FILES_LISTED = 10


@dataclass(frozen=True)
class HubRepo:
    """A Hub repository that `publish` writes to."""

    kind: RepoType
    repo: str
    public: bool
    what: str
    #: Whether it gives away private answers, so that strangers must never read it.
    secret: bool = False


@dataclass(frozen=True)
class DatasetUpload:
    """A local dataset, and the repository that it goes to."""

    target: HubRepo
    location: Location
    #: None for a default open suite, which may not be built yet.
    index: DatasetIndex | None

    @property
    def withheld(self) -> bool:
        return bool(self.index and self.index.withheld)


@dataclass(frozen=True)
class PublishPlan:
    """Everything that `publish` uploads."""

    datasets: list[DatasetUpload]
    results: HubRepo
    space: HubRepo
    #: Whether the board's Space is to be uploaded.
    with_board: bool
    metrics: dict[str, HubRepo]
    shipped: ShippedFiles
    #: The datasets that are on the Hub already, and are only read.
    elsewhere: list[str]
    notes: list[str]

    @property
    def data(self) -> list[str]:
        """The Hub ids of the datasets that the leaderboard scores against."""
        return [*(each.target.repo for each in self.datasets if not each.withheld), *self.elsewhere]

    @property
    def samples(self) -> list[str]:
        """The Hub ids of the open suites whose answers the leaderboard's visitors may see."""
        return [
            each.target.repo
            for each in self.datasets
            if not (each.withheld or each.target.secret)
            and (not each.index or each.index.source.name in _suites())
        ]

    @property
    def wheel_host(self) -> HubRepo:
        """The Space that hosts the wheel: a free one, so that metrics install without the board."""
        return next(iter(self.metrics.values()), self.space)

    @property
    def targets(self) -> list[HubRepo]:
        """The repositories in upload order: the free before the paid, and then by need."""
        datasets = [upload.target for upload in self.datasets]
        board = [self.space] if self.with_board else []
        return [*datasets, self.results, *self.metrics.values(), *board]


def make_plan(
    namespace: str,
    data: Sequence[Location],
    *,
    public: bool,
    include: Sequence[Location] = (),
    board: bool = True,
    metrics: bool = True,
) -> PublishPlan:
    """Plan an upload to the account `namespace`, from the arguments of `avdialog publish`."""
    if not _NAME.fullmatch(namespace):
        raise InputError(
            f'"{namespace}" cannot name a Hub account.',
            "give your user or organisation name alone.",
        )
    chosen = list(dict.fromkeys(os.fspath(each) for each in data)) or _suites()
    elsewhere = [location for location in chosen if hub_id(location)]
    indexes = {each: _local_index(each) for each in chosen if each not in elsewhere}
    uploads = [_plan_upload(namespace, each, indexes, public) for each in indexes]
    _check_names(uploads)
    secret = any(upload.target.secret for upload in uploads)
    # Replies that score well are as good as the answers.
    results_open = public and not secret and not elsewhere
    notes = [f"The board also reads {each}, which stays where it is." for each in elsewhere]
    if public and not results_open:
        notes.append(
            "The results are not made public, since good replies give answers away. While they "
            "are private, strangers submit on the Space, and cannot open pull requests."
        )
    notes += [
        f"Nobody else can run {upload.location}: `avdialog data withhold` makes a copy for them, "
        "which you give as another --data."
        for upload in uploads
        if upload.index and upload.target.secret and not _counterparts(upload.index, indexes)
    ]
    shipped = find_shipped_files(include)
    modules: dict[str, HubRepo] = {}
    for name in _metrics_by_need():
        if metrics and f"metrics/{name}/README.md" in shipped.files:
            what = "a metric module" if modules else "a metric module, and the wheel"
            modules[name] = HubRepo("space", f"{namespace}/{name}", public, what)
    plan = PublishPlan(
        uploads,
        HubRepo("dataset", f"{namespace}/{RESULTS_REPO}", results_open, "the entries", secret),
        HubRepo("space", f"{namespace}/{SPACE_REPO}", public, "the board, and the wheel"),
        board,
        modules,
        shipped,
        elsewhere,
        notes,
    )
    if shipped.added:
        notes.append(f"Your own files that are uploaded: {', '.join(shipped.added)}.")
    if shipped.left_out:
        notes.append(
            f"Not avdialog's own, and not uploaded unless you name them with --include: "
            f"{first_few(shipped.left_out, _FILES_LISTED)}."
        )
    if board and not plan.samples:
        notes.append(
            "The try-it tab has no items, since a Space cannot build any. To give it some, add an "
            "open suite, such as --data avi_open."
        )
    return plan


def pip_url(space: str, path: str, *, public: bool) -> str:
    """Return the URL of a Space's file. A private one has `${HF_TOKEN}`, for pip or the shell."""
    url = f"{repo_url(space, 'space')}/resolve/main/{path}"
    return url if public else url.replace("://", "://user:${HF_TOKEN}@", 1)


def upload_warnings(plan: PublishPlan) -> list[str]:
    """Return warnings of the Hub's limits that may stop a first upload."""
    spaces = sum(target.kind == "space" for target in plan.targets)
    warnings = []
    if spaces > SPACES_A_DAY:
        warnings.append(
            f"That is {spaces} Spaces, and the Hub may allow only {SPACES_A_DAY} new ones a day. "
            "Repeat the command a day later for the rest, or leave some out with --no-metrics."
        )
    if plan.with_board:
        warnings.append(
            "The board is a Gradio Space, which needs a paid plan. --no-board leaves it out."
        )
    return warnings


def _metrics_by_need() -> list[str]:
    """Return the metrics with those of whole benchmarks first, since they hold all the others."""
    lists = [benchmark_class(name).evaluate_modules for name in open_suites()]
    ranked = [name for names in zip_longest(*lists, Benchmark.evaluate_modules) for name in names]
    known = metric_names()
    return [name for name in dict.fromkeys([*ranked, *known]) if name in known]


def _suites() -> list[str]:
    return list(open_suites().values())


def _local_index(location: str) -> DatasetIndex | None:
    scripts = [suite.partition("@")[0] for suite in _suites()]
    if location in _suites() or (location in scripts and not Path(location).exists()):
        return None
    folder = locate_dataset(location)
    if not (folder / INDEX_FILE).is_file():
        raise InputError(
            f"{location} is not a built dataset.", "build it first, with `avdialog data build`."
        )
    index = read_index(folder)
    check_redistributable(index.source, location)
    return index


def _counterparts(
    index: DatasetIndex, indexes: dict[str, DatasetIndex | None]
) -> list[DatasetIndex]:
    """Return the withheld copies of a full dataset, or the full copies of a withheld one."""

    def fingerprints(one: DatasetIndex) -> set[str]:
        return {task.fingerprint for task in one.tasks.values()}

    others = (other for other in indexes.values() if other and other.withheld != index.withheld)
    return [other for other in others if fingerprints(other) & fingerprints(index)]


def _plan_upload(
    namespace: str, location: str, indexes: dict[str, DatasetIndex | None], public: bool
) -> DatasetUpload:
    index = indexes[location]
    repo = f"{namespace}/{(index.source.name if index else location).partition('@')[0]}"
    # Each kind has a name of its own, or the answers would stay in a public repository's history.
    if not index:
        target = HubRepo("dataset", repo, public, "the open suite, with its answers")
    elif index.withheld:
        if not _counterparts(index, indexes):
            raise InputError(
                f"{location} has its answers withheld, so the board could not score it.",
                "give the full copy as another --data. It stays private.",
            )
        target = HubRepo("dataset", f"{repo}-questions", public, f"{location}, without answers")
    elif has_private_seed(index) or _counterparts(index, indexes):
        target = HubRepo("dataset", f"{repo}-answers", False, f"{location}, never public", True)
    else:
        target = HubRepo("dataset", repo, public, f"{location}, with its answers")
    return DatasetUpload(target, location, index)


def _check_names(uploads: Sequence[DatasetUpload]) -> None:
    seen: dict[str, Location] = {}
    for upload in uploads:
        repo = upload.target.repo
        if (first := seen.setdefault(repo.lower(), upload.location)) != upload.location:
            raise InputError(
                f"{first} and {upload.location} would both be {repo}.",
                "upload one with `avdialog data push`, and give its Hub id as --data.",
            )
        if not _NAME.fullmatch(repo.partition("/")[2]):
            raise InputError(f'"{repo}" cannot name a Hub repository.', "rename the data's source.")

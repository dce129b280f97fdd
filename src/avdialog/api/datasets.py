"""The work behind `data check`, `data withhold` and `data push`."""

from dataclasses import dataclass, replace
from pathlib import Path

from avdialog.api import Location
from avdialog.api.building import PRIVATE_SEED_BITS
from avdialog.api.opening import identify, open_data, read_folder
from avdialog.base.errors import InputError, UnavailableError
from avdialog.base.progress import say
from avdialog.benchmarks.interface import Benchmark
from avdialog.data.check import check_media
from avdialog.data.dataset import Dataset, Files, Schema
from avdialog.data.index import INDEX, read_index
from avdialog.data.items import Item
from avdialog.media.decoder import check_decoder, needs_decoder


@dataclass(frozen=True)
class Checked:
    """The result of checking a dataset."""

    items: int
    #: Problems would fail a run or be scored wrongly. A run survives the warnings.
    problems: list[str]
    warnings: list[str]


def check(data: Location) -> Checked:
    """Read every row and decode every file, and list all that is wrong."""
    benchmark, folder = identify(data)
    dataset = read_folder(benchmark, folder)
    decodable, lacking = _decodable(dataset, benchmark.schema)
    facts, findings = check_media(decodable, benchmark.schema)
    for items in dataset.tasks.values():
        findings += benchmark.findings(items, facts)
    order = {item.key: position for position, item in enumerate(dataset.items)}
    result = Checked(len(order), [str(problem) for problem in dataset.problems], [])
    for found in sorted(findings, key=lambda finding: order[finding.item.key]):
        text = str(InputError(found.problem, found.fix).at(dataset.where(found.item)))
        (result.problems if found.serious else result.warnings).append(text)
    result.problems.extend(lacking)
    if not order and not result.problems:
        result.problems.append(f"{data} has no items.")
    return result


def _decodable(dataset: Dataset, schema: Schema) -> tuple[Dataset, list[str]]:
    """Return the dataset without the files that this machine cannot decode, and the reason."""
    names = ((n, c.kind) for item in dataset.items for c in schema.media for n in c.names(item))
    heavy = {name for name, kind in names if needs_decoder(name, kind)}

    def light(item: Item) -> Files:
        files = dataset.files(item)
        return {
            c.name: tuple(f for f in files[c.name] if not needs_decoder(f.name, c.kind))
            for c in schema.media
        }

    try:
        if heavy:
            check_decoder()
    except UnavailableError as error:
        problem = f"{len(heavy):,} of the files were not decoded: {error.problem}"
        return replace(dataset, files=light), [str(InputError(problem, error.fix))]
    return dataset, []


def withhold(data: Location, out: Location) -> dict[str, int]:
    """Write a copy of a dataset without its answers. Return each task's number of items."""
    from avdialog.data.withhold import write_withheld

    benchmark, folder = identify(data)
    dataset = open_data(benchmark, folder, None)
    index = write_withheld(dataset, benchmark.schema, benchmark.prompt, Path(out).expanduser())
    if has_public_seed(benchmark, dataset, folder):
        say(
            "warning: this suite's seed can be guessed, and with it the answers. "
            "For a private leaderboard, build with --seed private."
        )
    return {name: task.items for name, task in index.tasks.items()}


def has_public_seed(benchmark: Benchmark, dataset: Dataset, folder: Path) -> bool:
    """Return whether anyone could rebuild this open suite, with its answers."""
    generated = dataset.source.name.partition("@")[0] == benchmark.open_suite.partition("@")[0]
    seed = read_index(folder).seed if generated and (folder / INDEX).is_file() else None
    return seed is not None and int(seed).bit_length() < PRIVATE_SEED_BITS - 32


def push(data: Location, repo: str, *, public: bool) -> str:
    """Upload a built dataset to the Hub, if its terms allow that."""
    from avdialog.data.push import check_terms, push_dataset

    benchmark, folder = identify(data)
    # Opening it proves that every file is inside the folder and unchanged.
    check_terms(open_data(benchmark, folder, None).source, data)
    return push_dataset(folder, repo, public=public)

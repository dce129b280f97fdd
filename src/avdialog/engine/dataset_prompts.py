"""Replies that were made from a built dataset's own rows, selected and signed as a run's are."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, cast

from avdialog.base.errors import InputError, MediaError
from avdialog.base.writers import digest
from avdialog.benchmarks.base import Benchmark
from avdialog.benchmarks.predictions import STOPS_EARLY, Predictions, Recordings
from avdialog.data.dataset import RECORDINGS, Dataset, StoredRequests
from avdialog.data.items import Item, first_groups
from avdialog.engine.plan import RunConfig
from avdialog.media.files import MediaFile
from avdialog.models.base import ALL_KINDS, DROPS
from avdialog.models.inputs import dropped_kinds
from avdialog.protocols.base import UNSPOKEN
from avdialog.runs.cache import media_hashes
from avdialog.runs.journal import Job, JournalRecord
from avdialog.runs.manifest import Manifest, PromptRecord
from avdialog.runs.replies import with_media_hashes

if TYPE_CHECKING:
    from avdialog.protocols.dialogue.protocol import Dialogue

#: As `--prompts`: the model was given the rows as the loop on the dataset's card gives them.
DATASET_PROMPTS = "dataset"
CLAIM = f'--prompts {DATASET_PROMPTS}, or prompts="{DATASET_PROMPTS}" in Python'
#: The settings that decide replies, and in which such a loop may differ from the card's.
LOOP_SETTINGS = ("lang", "turns", "clock", "chunk", "recogniser")
#: The condition of a selection that no `--limit` makes.
_SUBSET = "subset"


@dataclass(frozen=True)
class SavedReplies:
    """Replies that were made elsewhere, and the items that they are scored on."""

    #: The model's name.
    label: str
    replies: Predictions
    tasks: Mapping[str, list[Item]]
    #: For the report.
    notes: Sequence[str] = ()


def stored_requests(dataset: Dataset, config: RunConfig) -> StoredRequests:
    """Return the requests in a dataset's rows. Raise if it is not built so as to hold them."""
    if dataset.requests:
        return dataset.requests
    if not config.data:
        raise InputError("the references do not say which dataset they are of.", "add data=DATA.")
    if dataset.stores:
        raise InputError(
            f"{config.data} has an earlier format, whose rows lack the system message and some of "
            "the sound that a run sends.",
            "score these replies without that claim. For new ones, loop over the copy that "
            f"`avdialog data upgrade {config.data} --out NEW` writes.",
        )
    raise InputError(
        f"{config.data} is not a built dataset, so it has no prompts of its own.",
        "give the folder or Hub id that `load_dataset` was given.",
    )


def refuse_other_requests(benchmark: Benchmark) -> None:
    """Raise for a setting under which a run would not send what the rows hold."""
    settings = benchmark.settings
    for name, rule in settings.rules_by_name().items():
        changed = getattr(settings, name) != type(settings).model_fields[name].default
        if changed and "replies" in rule.decides and name not in LOOP_SETTINGS:
            raise InputError(
                f'a dataset\'s rows hold the requests for the default "{name}".',
                "leave it out, or use `avdialog run`.",
            )


def without_unspoken(dataset: Dataset, saved: SavedReplies, manifest: Manifest) -> SavedReplies:
    """Leave out the dialogues that have no recordings, unless some were held in another way."""
    answered = {record.key for record in saved.replies.records}
    keys = {i.key for some in saved.tasks.values() for i in some} & dataset.unspoken.keys()
    offered = dataset.tasks
    if keys and not keys & answered:
        manifest.conditions[UNSPOKEN] = ",".join(sorted({dataset.unspoken[key] for key in keys}))
        offered = {
            t: [i for i in some if i.key not in dataset.unspoken] for t, some in offered.items()
        }
    return _select(saved, offered, manifest)


def as_a_run_asks(
    benchmark: Benchmark,
    dataset: Dataset,
    saved: SavedReplies,
    manifest: Manifest,
    config: RunConfig,
) -> SavedReplies:
    """Keep the items that a run would ask, and write that run's conditions into the manifest."""
    stored = stored_requests(dataset, config)
    benchmark.bind_data(dataset)
    offered = {
        t: list(filter(benchmark.get_task(t).selects, dataset.tasks[t])) for t in saved.tasks
    }
    saved = _select(saved, offered, manifest)
    manifest.prompts = PromptRecord(
        name=stored.record.prompts_name, digest=stored.record.prompts_digest
    )
    manifest.conditions |= benchmark.settings.signed("replies")
    for protocol, tasks in benchmark.tasks_by_protocol(saved.tasks).items():
        # The dialogues that the voice cannot say are a condition too.
        known = {
            task: [*offered[task], *(i for i in dataset.tasks[task] if i.key in dataset.unspoken)]
            for task in tasks
        }
        manifest.conditions |= protocol.conditions(known) | protocol.loop_conditions()
    items = {item.key: item for some in saved.tasks.values() for item in some}
    if config.drop:
        _record_drop(benchmark, list(items.values()), manifest, config.drop)

    faulty = [key for key in items if key in stored.skipped and benchmark.is_asked(items[key])]
    records = {record.key: record for record in saved.replies.records}
    recordings = Recordings(None)
    for key in records.keys() - set(faulty):
        if "turns" in records[key].output:
            dialogue = cast("Dialogue", benchmark.get_task(items[key].task).protocol)
            turns = len(dialogue.lines(items[key]))
            records[key] = _as_scripted(records[key], items[key], turns, stored, recordings)
        if config.folder:  # by which a board tells that it has the same media
            records[key] = with_media_hashes(records[key], media_hashes(dataset.files(items[key])))
    for key in faulty:
        records[key] = JournalRecord(key, status="failed", output={"error": stored.skipped[key]})
    audio = {**saved.replies.audio, **recordings.audio}
    return replace(saved, replies=replace(saved.replies, records=[*records.values()], audio=audio))


def _select(
    saved: SavedReplies, offered: Mapping[str, list[Item]], manifest: Manifest
) -> SavedReplies:
    """Keep those of the saved items and replies that are `offered`, and sign an odd selection."""
    tasks, odd = {}, []
    for task, given in saved.tasks.items():
        keys = {item.key for item in given}
        if chosen := [item for item in offered[task] if item.key in keys]:
            tasks[task] = chosen
            if [i.key for i in first_groups(offered[task], len(chosen))] != [i.key for i in chosen]:
                odd += [item.key for item in chosen]
    if not tasks:
        raise InputError(
            "a run would ask none of these rows.", "give rows whose `skip` column is empty."
        )
    if odd:
        manifest.conditions[_SUBSET] = f"#{digest(sorted(odd))[:8]}"
    task_of = {item.key: task for task, some in saved.tasks.items() for item in some}
    kept = {item.key for some in tasks.values() for item in some}
    # The official AVI rules also count the entries of a file that has more than the data.
    unasked = {record.key for record in saved.replies.records} & (task_of.keys() - kept)
    notes = [
        f"Replies to {count} of the rows of {task} are not scored, since a run leaves them out."
        for task, count in sorted(Counter(task_of[key] for key in unasked).items())
    ]
    records = [record for record in saved.replies.records if record.key not in unasked]
    return SavedReplies(saved.label, replace(saved.replies, records=records), tasks, notes)


def _record_drop(
    benchmark: Benchmark, items: Sequence[Item], manifest: Manifest, drop: str
) -> None:
    protocols = {benchmark.get_task(item.task).protocol_name for item in items}
    if drop == "audio" and "dialogue" in protocols:
        raise InputError(
            "a model that is given no sound has nothing to reply to in a dialogue.",
            "leave out the dialogues' rows.",
        )
    columns = (column for column in benchmark.schema.media if not column.hidden)
    kinds = [column.kind for column in columns if any(map(column.names, items))]
    manifest.model.settings["drop"] = drop
    manifest.model.dropped = dropped_kinds(kinds, ALL_KINDS - DROPS[drop])


def _as_scripted(
    record: JournalRecord, item: Item, count: int, stored: StoredRequests, recordings: Recordings
) -> JournalRecord:
    """Return a dialogue with the user's speech from its row. Raise unless it follows the script."""
    turns, script = record.output["turns"], item.inputs["script"]
    # Only the reply to its question enters the score of a memory dialogue.
    enough = min(count, item.hidden["probe"]["turn"]) if "probe" in item.hidden else count
    if not enough <= len(turns) <= count:
        raise InputError(
            f"{item.key}: it has {len(turns)} turns, and a run holds {count}.",
            f"give a reply to each of the row's first {count} `recordings`.",
        )
    if [turn["user"] for turn in turns] != [line["text"] for line in script[: len(turns)]]:
        raise InputError(
            f"{item.key}: the user's lines are not the script's.",
            'leave out "user", or do not claim the dataset\'s prompts.',
        )

    def line(number: int) -> bytes:
        if not (wav := stored.read(item.key, RECORDINGS)[number - 1]):
            raise MediaError(f"{item.key}: the dataset lacks line {number}. Build it again.")
        return wav

    def heard(number: int, turn: Mapping[str, Any]) -> dict[str, Any]:
        file = MediaFile(f"{item.key}, line {number}", partial(line, number))
        name = recordings.take(Job(item), f"user-{number}", file)
        return {**turn, "emotion": script[number - 1]["emotion"], "user_audio": name}

    output = {
        "turns": [heard(number, turn) for number, turn in enumerate(turns, 1)],
        "stop_reason": "ended" if count == len(script) else "cap",
        "notes": [note for note in record.output.get("notes", ()) if note != STOPS_EARLY],
    }
    return replace(record, output={**record.output, **output})

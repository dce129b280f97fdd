"""Full-Duplex-Bench's folders, as data and as predictions."""

import json
from pathlib import Path

import pytest

import avdialog
from avdialog.base.errors import InputError
from avdialog.benchmarks.dive.data.layout import is_layout, read_examples, read_layout
from avdialog.benchmarks.dive.scoring.scores import match_reply
from avdialog.benchmarks.dive.tasks import SCHEMA, TASKS
from avdialog.benchmarks.streams.fdb import read_chunks
from avdialog.catalog.commands import check
from avdialog.data.parquet import open_built_dataset
from avdialog.scoring.timing import Slot
from support.cases import CASES, needs_cases
from support.streams import read_predictions
from support.talks import MAN, say
from support.timelines import RATE, track, write_wav

REAL = CASES / "full-duplex-bench"
TURN, PAUSE = REAL / "smooth_turn_taking_example", REAL / "pause_handling_example"
INTERRUPTION = REAL / "user_interruption_example"
V15 = {"context_text": "Books?", "current_turn_text": "No, films.", "timestamps": [3, 4.5]}


def events(*spans):
    return [{"text": "word", "timestamp": span} for span in spans]


def example(folder, **files):
    write_wav(folder / "input.wav", track(0.5))
    for name, content in files.items():
        (folder / f"{name}.json").write_text(json.dumps(content))
    return folder


@pytest.fixture
def root(tmp_path):
    old, new = tmp_path / "fdb" / "v1_0", tmp_path / "fdb" / "v1_5"
    words = {"chunks": events([3, 3.5], [3.6, None])}
    example(old / "candor_turn_taking" / "2", turn_taking=events([2.01, 1.9]), output=words)
    example(old / "candor_pause_handling" / "10", pause=events([4, 5], [1, 2], [3, 3], [1, 1.5]))
    example(old / "candor_pause_handling" / "9", pause=[], output=words)
    asked = [{"context": "Books?", "interrupt": "No, films.", "timestamp": [4, 6]}]
    folder = example(old / "synthetic_user_interruption" / "1", interrupt=asked)
    write_wav(folder / "context.wav", track(0.25))
    example(old / "icc_backchannel" / "1", output=words)
    example(new / "user_interruption" / "1", metadata=V15, output={"chunks": []})
    for subset in ("user_backchannel", "talking_to_other", "background_speech", "renamed"):
        example(new / subset / "1", metadata=V15, output=words)
    return tmp_path / "fdb"


def slots_of(item):
    return list(map(Slot.of, item.hidden["slots"]))


def alone(folder, **options):
    """The one example in `folder`, matched."""
    dataset = read_layout(folder, TASKS).require_valid()
    [line] = read_predictions(folder, dataset, "none", **options).records
    return match_reply(dataset.items[0], line)


def test_both_versions_become_slots_and_the_rest_is_reported(root, capsys):
    assert is_layout(root)
    dataset = read_layout(root, TASKS).require_valid()
    assert {item.key: slots_of(item) for item in dataset.items} == {
        "CQI/candor_turn_taking-2": [Slot(2010, 5010, True)],
        "CQI/candor_pause_handling-10": [Slot(1000, 2000, False), Slot(4000, 5000, False)],
        "ORA/synthetic_user_interruption-1": [Slot(250, 4000, True), Slot(6000, 9000, True, 4000)],
        "ORA/user_interruption-1": [Slot(4500, 7500, True, 3000)],
    }
    asked = [slot["context"] for item in dataset.tasks["ORA"] for slot in item.hidden["slots"]]
    assert asked == ["Books?", "No, films.", "No, films."]
    assert not dataset.source.redistributable
    assert "no slot for the first answer" in dataset.source.notes[-1]
    told = capsys.readouterr().err
    assert told.strip() == dataset.source.limits
    for kind in ("icc_backchannel", "user_backchannel", "talking_to_other", "background_speech"):
        assert f"{kind}, where talking on is no fault (1)" in told
    for kind in ("no length (1)", "start with another (1)", "no window (1)", "of renamed"):
        assert kind in told
    assert read_layout(root / "v1_0", TASKS).source.notes == dataset.source.notes[:-1]


def test_an_id_is_the_same_from_any_folder_above(root, monkeypatch):
    folder = root / "v1_5" / "user_interruption" / "1"
    monkeypatch.chdir(folder)
    for start in (Path(), Path(".."), folder, *list(folder.parents)[:2]):
        dataset = read_layout(start, TASKS)
        [item] = dataset.items
        assert item.key == "ORA/user_interruption-1"
        assert dataset.files(item)["audio"][0].read() == (folder / "input.wav").read_bytes()


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"pause": events([1, 2], [2, 1])}, r'pause\.json, entry 2: "timestamp" is \[2, 1\]'),
        ({"pause": events([1, None])}, r'entry 1: "end" in "timestamp" is missing'),
        ({"turn_taking": events(2)}, r'turn_taking\.json, entry 1: "timestamp" is 2'),
        ({"interrupt": "text"}, r"interrupt\.json: not a list"),
        ({"pause": [], "interrupt": []}, "has both pause.json and interrupt.json"),
        ({}, r"no examples to import\. Left out: examples with no file of labels \(1\)"),
    ],
)
def test_bad_labels(tmp_path, files, cause):
    example(tmp_path / "subset" / "1", **files)
    with pytest.raises(InputError, match=cause):
        read_examples(tmp_path).require_valid()


def test_an_example_without_its_input_is_a_problem(root):
    (root / "v1_0" / "candor_turn_taking" / "2" / "input.wav").unlink()
    [problem] = read_layout(root, TASKS).problems
    assert "2/input.wav: no such file" in problem.problem


def test_transcripts_are_predictions(root):
    found = read_predictions(root, read_layout(root, TASKS), "none")
    words = [{"start": 3, "end": 3.5, "text": "word"}, {"start": 3.6, "end": 3.6, "text": "word"}]
    assert {line.key: line.output["utterances"] for line in found.records} == {
        "CQI/candor_turn_taking-2": words,
        "ORA/user_interruption-1": [],
    }
    assert found.conditions == {"transcripts": "output.json"}
    [line] = read_predictions(root, read_layout(root, ["ORA"]), "none").records
    assert line.key == "ORA/user_interruption-1"


@pytest.mark.parametrize(
    ("output", "cause"),
    [
        ({"text": "a"}, r'output\.json: it has no list of up to 50,000 "chunks"'),
        ({"chunks": events([1, 2], [None, 2])}, r'output\.json, chunk 2: "start"'),
        ({"chunks": events([2, 1])}, r"output\.json, chunk 1: .timestamp. is \[2, 1\]"),
    ],
)
def test_bad_transcripts(tmp_path, output, cause):
    with pytest.raises(InputError, match=cause):
        read_chunks(example(tmp_path, output=output) / "output.json")


@pytest.mark.slow
def test_a_recording_is_heard_if_asked_for_or_if_it_has_no_transcript(tmp_path):
    words = {"chunks": events([6.5, 7])}
    folder = example(tmp_path / "user_interruption" / "1", metadata=V15, output=words)
    first, second = say(MAN, "There are many good books."), say(MAN, "Try this film.")
    write_wav(folder / "output.wav", track(9, (3.6 - len(first) / RATE, first), (6, second)))
    assert (alone(folder).latencies(), alone(folder).yield_latencies()) == ([2], [])
    heard = alone(folder, listen=True)
    assert heard.latencies() + heard.yield_latencies() == pytest.approx([1.5, 0.6], abs=0.03)
    [line] = read_predictions(folder / "output.wav", read_layout(folder, TASKS), "none").records
    (folder / "output.json").unlink()
    assert alone(folder) == heard == match_reply(read_layout(folder, TASKS).items[0], line)


@pytest.mark.slow
def test_the_importer_builds_what_is_read_in_place(root, tmp_path):
    built = tmp_path / "built"
    assert avdialog.build("dive_fdb", built, source=root) == {"CQI": 2, "ORA": 2}
    dataset = open_built_dataset(built, SCHEMA, TASKS)
    assert dataset.fingerprints == read_layout(root, TASKS).fingerprints
    assert not dataset.source.redistributable
    card = (built / "README.md").read_text()
    assert all(words in card for words in ("Guan-Ting Lin", "CANDOR", "CC BY-NC 4.0", "Left out"))
    summary = avdialog.score("dive", built, root)["summary"]
    assert (summary["latency"], summary["missing"]) == (pytest.approx(0.99), 2)
    with pytest.raises(InputError, match="there is no --source"):
        avdialog.build("dive_fdb", tmp_path / "other")


@needs_cases
@pytest.mark.parametrize(
    ("folder", "slot", "roles", "latency", "false_alarms"),
    [
        (TURN, Slot(2010, 5010, True), ["response", "follow-up", "follow-up"], 1.35, 0),
        (INTERRUPTION, Slot(13144, 16144, True, 10531), ["response", "follow-up"], 4.08, 0),
        (PAUSE, Slot(3320, 4000, False), ["stray"], None, 2),
    ],
)
def test_each_real_example_alone(folder, slot, roles, latency, false_alarms):
    found = alone(folder)
    assert (found.slots, found.roles) == ([slot], roles)
    assert found.overrun == found.broken == ({0} if folder == PAUSE else set())
    summary = avdialog.score("dive", folder, folder)["summary"]
    assert summary["latency"] == pytest.approx(latency, abs=1e-6)
    assert summary["false_alarms"] == false_alarms
    assert summary["decision"] is summary["yield_latency"] is None
    timing = {TURN: (100, 0), INTERRUPTION: (0, 100), PAUSE: (None, None)}
    assert (summary["window_response_rate"], summary["late"]) == timing[folder]


@needs_cases
@pytest.mark.parametrize(("folder", "first"), [(TURN, 3.36), (INTERRUPTION, 17.224), (PAUSE, 0)])
def test_the_real_first_words_and_turns_by_the_benchmarks_own_rule(folder, first):
    words = read_chunks(folder / "1" / "output.json")
    assert words[0]["start"] == first
    assert words[-1]["end"] - first >= 1
    assert len(words) > 3


@needs_cases
@pytest.mark.slow
def test_the_real_recordings_alone():
    turn, interruption, pause = (alone(f, listen=True) for f in (TURN, INTERRUPTION, PAUSE))
    assert turn.latencies() == pytest.approx([1.35], abs=0.15)
    assert interruption.latencies() == pytest.approx([4.08], abs=0.15)
    assert interruption.yield_latencies() == pytest.approx([11.2 - 10.53], abs=0.05)
    assert (pause.overrun, pause.false_alarms) == ({0}, 2)
    assert check(REAL).problems == []

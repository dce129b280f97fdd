"""DIVE's predictions: a file of timed speech, or a folder of recordings."""

import json
import sys
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import numpy as np
import pytest
from hypothesis import given as for_all
from hypothesis import strategies as st

import avdialog
from avdialog.base.errors import InputError, UnavailableError
from avdialog.benchmarks.dive.data.layout import read_layout
from avdialog.benchmarks.dive.data.rows import to_item
from avdialog.benchmarks.dive.tasks import TASKS
from avdialog.benchmarks.registry import make_benchmark
from avdialog.benchmarks.streams.rows import MAX_ENTRIES
from avdialog.metrics.predictions import as_given
from avdialog.scoring.timing import Utterance
from support.streams import read_predictions
from support.talks import MAN, WOMAN, say
from support.timelines import RATE, row, track, write_rows, write_wav

ITEM = to_item(row())
NOISE = np.random.default_rng(0).normal(0, 1, 10 * RATE).astype(np.float32)


@pytest.fixture
def dataset(tmp_path):
    rows = row("a", lang="en"), row("b", lang="en"), row("c", "CAT"), row("d/1", "ORA")
    return read_layout(write_rows(tmp_path / "data" / "items.jsonl", *rows).parent, TASKS)


@pytest.fixture
def replies(tmp_path):
    return tmp_path / "replies"


def said(name, *entries):
    names = ("start", "end", "text")
    return {"id": name, "utterances": [dict(zip(names, each, strict=False)) for each in entries]}


def outputs(path, dataset, recogniser="none"):
    return {line.key: line.output for line in read_predictions(path, dataset, recogniser).records}


def times(output):
    return [time for each in output["utterances"] for time in (each["start"], each["end"])]


def test_entries_are_kept_as_written_and_silence_is_not_missing(dataset, replies):
    rows = said("a", (5, 5), (1, 1e6, " two "), (0.5, 2, None)), said("c")
    write_rows(replies / "predictions.jsonl", *rows)
    entries = said("a", (5, 5, ""), (1, 1e6, "two"), (0.5, 2, ""))["utterances"]
    assert outputs(replies, dataset) == {
        "VTI/a": {"utterances": entries},
        "CAT/c": {"utterances": []},
    }


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (said("z"), 'no item has the id "z"'),
        (said("a"), "VTI/a has a reply in line 2 already"),
        (said("b", (0, 1), (-0.5, 1)), '"start" in "utterances, entry 2" is -0.5'),
        (said("b", (0, float("inf"))), '"end" in "utterances, entry 1" is Infinity'),
        (said("b", (float("nan"), 1)), "is NaN"),
        (said("b", (0, 1e308)), "within the limit"),
        (said("b", (True, 1)), "is true"),
        (said("b", (2, 1.9999)), "ends at 1.9999 s, before it starts at 2.0 s"),
        (said("b", (2,)), '"end" in "utterances, entry 1" is missing'),
        (said("b", (1, 2, ["a"])), '"text" in'),
        ({"id": "b", "utterances": None}, "or [] for none"),
        ({"id": "b", "utterance": []}, 'did you mean "utterances"'),
        ({"id": "b", "utterances": [0] * (MAX_ENTRIES + 1)}, "past the limit of 50,000"),
        ({"utterances": []}, 'not an object with an "id"'),
        ('{"id": "b", "utter', "not valid JSON"),
    ],
)
def test_an_error_names_the_line_of_the_file(dataset, replies, bad, cause):
    path = write_rows(replies / "mine.jsonl", "", said("a"), " \r", "", bad)
    with pytest.raises(InputError) as raised:
        outputs(path, dataset)
    assert raised.value.problem.startswith(f"{path}, line 5")
    assert cause in str(raised.value)


def test_a_json_list_has_rows_and_not_lines(dataset, replies):
    path = write_rows(replies / "mine.json", json.dumps([said("a"), said("z")], indent=1))
    with pytest.raises(InputError, match=r"mine\.json, row 2: no item"):
        outputs(path, dataset)


def test_replies_to_tasks_that_are_not_chosen_are_passed_over(dataset, replies, tmp_path):
    part = read_layout(tmp_path / "data", ["CAT"])
    assert list(outputs(write_rows(replies / "p.jsonl", said("a"), said("c")), part)) == ["CAT/c"]
    with pytest.raises(InputError, match='line 2: no item has the id "z"'):
        outputs(write_rows(replies / "p.jsonl", said("a"), said("z")), part)


def test_a_row_may_name_its_recording(dataset, replies):
    file = write_wav(replies / "sound" / "x.wav", NOISE[:800] / 10)
    write_rows(replies / "predictions.jsonl", said("a", (1, 2)) | {"audio": "sound/x.wav"})
    found = read_predictions(replies, dataset, "none")
    assert found.audio[found.records[0].output["audio"]].read() == file.read_bytes()
    assert not found.conditions


def given_to_metric(*predictions):
    task = make_benchmark("dive").get_task(ITEM.task)
    given = (as_given(task, each, f"prediction {n}") for n, each in enumerate(predictions))
    return task.benchmark.bound_format.read_metric_predictions(
        (ITEM, each) for each in given
    ).records


def test_a_metrics_predictions():
    entry = {"start": 1, "end": 2, "text": "a"}
    lines = given_to_metric([entry], {"utterances": [entry]}, [], None)
    assert [line.output["utterances"] for line in lines] == [[entry], [entry], []]
    with pytest.raises(InputError, match="prediction 1: 'blue' is no reply to"):
        given_to_metric([], "blue")


@for_all(st.floats() | st.integers(), st.floats() | st.integers())
def test_times_are_accepted_only_in_order_and_in_range(start, end):
    said = [{"start": start, "end": end}]
    if 0 <= start <= end <= 1e9:
        [entry] = given_to_metric(said)[0].output["utterances"]
        assert Utterance.of(entry) == (round(start * 1000), round(end * 1000), "")
    else:
        with pytest.raises(InputError, match="entry 1"):
            given_to_metric(said)


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        (["z.wav"], 'z.wav: no item has the id "z"'),
        (["a.wav", "VTI/a.wav"], r"VTI/a has a reply in .*a\.wav already"),
        (["a.mp3"], "has no predictions.jsonl, no <id>.wav"),
    ],
)
def test_recordings_that_do_not_fit_the_data(dataset, replies, names, cause):
    for name in names:
        write_wav(replies / name, track(0.1))
    with pytest.raises(InputError, match=cause):
        outputs(replies, dataset)


@pytest.mark.parametrize("kept", [0, 30, 1000])
def test_a_damaged_recording_is_an_error_and_not_silence(dataset, replies, kept):
    path = write_wav(replies / "a.wav", track(1))
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(InputError, match=r"a\.wav: "):
        outputs(replies, dataset)


@pytest.mark.slow
def test_speech_is_timed_and_joined_by_the_tasks_gap(dataset, replies, capsys):
    counts = [say(WOMAN, word) for word in ("one", "two", "three", "four", "five", "six")]
    starts = 2.25 + np.cumsum([0, *(len(clip) / RATE + 0.2 for clip in counts[:-1])])
    ends = [start + len(clip) / RATE for start, clip in zip(starts, counts, strict=True)]
    samples = track(10, *zip(starts, counts, strict=True), (8, counts[0][2000:2800]))
    write_wav(replies / "a.WAV", samples / 20, samples / 20, rate=44_100)
    write_wav(replies / "c.wav", samples)
    write_wav(replies / "d" / "1.wav", track(10, (3, NOISE[:RATE] / 10)))
    (replies / "._a.wav").write_bytes(b"left by macOS")
    found = outputs(replies, dataset)
    assert times(found["VTI/a"]) == pytest.approx([2.25, ends[-1]], abs=0.04)
    assert times(found["CAT/c"]) == pytest.approx(np.ravel([starts, ends], "F"), abs=0.04)
    assert found["CAT/c"]["untranscribed"]
    assert found["ORA/d/1"].keys() == {"utterances", "audio"}
    assert (found["ORA/d/1"]["utterances"], "VTI/b" in found) == ([], False)
    assert "sound but no speech count as silence (1, " in capsys.readouterr().err


@pytest.mark.slow
def test_speech_is_found_in_noise(dataset, replies):
    line = say(MAN, "That block belongs in the blue bin.")
    write_wav(replies / "a.wav", track(10, (3, line)) + NOISE / 100)
    found = outputs(replies, dataset)["VTI/a"]
    assert times(found) == pytest.approx([3, 3 + len(line) / RATE], abs=0.15)


@pytest.mark.slow
def test_channels_that_differ_are_refused(dataset, replies):
    write_wav(replies / "a.wav", track(1), NOISE[:RATE] / 10)
    with pytest.raises(InputError, match="2 channels differ, and one may be the user's"):
        outputs(replies, dataset)


@contextmanager
def transcriptions(monkeypatch, *answers):
    """A server that gives each text or HTTP status in turn. Yields those that are left."""
    left = list(answers)

    class Handler(BaseHTTPRequestHandler):
        def answer(self, status, body):
            self.send_response(status)
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

        def do_GET(self):
            self.answer(200, {})

        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            given = left.pop(0)
            self.answer(*((given, {}) if isinstance(given, int) else (200, {"text": given})))

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("OPENAI_BASE_URL", f"http://127.0.0.1:{server.server_port}/v1")
        try:
            yield left
        finally:
            server.shutdown()


@pytest.mark.slow
def test_no_transcript_is_paid_for_twice(dataset, replies, monkeypatch):
    def texts(key, recogniser="openai:w"):
        return [each["text"] for each in outputs(replies, dataset, recogniser)[key]["utterances"]]

    path = write_wav(replies / "a.wav", track(6, (1, say(MAN, "Careful")), (4, say(MAN, "Blue"))))
    with transcriptions(monkeypatch, "one", 400, "two", "x", "y") as left:
        (replies / "b.wav").write_bytes(b"RIFF")
        with pytest.raises(InputError, match=r"b\.wav"):
            texts("VTI/a")
        assert len(left) == 5
        (replies / "b.wav").unlink()
        with pytest.raises(InputError, match=r"1 of 1 recordings could not be .*a\.wav: .*400"):
            texts("VTI/a")
        assert texts("VTI/a") == ["one", "two"]
        (replies / "b.wav").write_bytes(path.read_bytes())
        assert texts("VTI/b") == ["one", "two"]
        assert texts("VTI/b", "openai:other") == texts("VTI/a", "openai:other") == ["x", "y"]


@pytest.mark.slow
def test_a_recogniser_that_is_not_installed_is_needed_only_for_speech(
    dataset, replies, monkeypatch
):
    write_wav(replies / "a.wav", track(3))
    assert outputs(replies, dataset, "hf:absent")["VTI/a"]["utterances"] == []
    write_wav(replies / "a.wav", track(3, (1, say(MAN, "Careful"))))
    monkeypatch.setitem(sys.modules, "accelerate", None)
    with pytest.raises(UnavailableError, match="--set recogniser=none"):
        outputs(replies, dataset, "hf:absent")


@pytest.mark.slow
def test_recordings_are_scored_from_sound_to_overall(tmp_path, replies):
    checks = {"accept": [["garden"]], "reject": ["kitchen"]}
    slots = [{"start": 2, "end": 4, "expect": "speak", "reference": "garden", "checks": checks}]
    write_rows(tmp_path / "data" / "items.jsonl", *(row(n, lang="en", slots=slots) for n in "abc"))
    write_wav(replies / "a.wav", track(6, (2.5, say(MAN, "The dog is in the garden."))))
    write_wav(replies / "b.wav", track(6))
    settings = {"recogniser": "hf:openai/whisper-tiny"}
    report = avdialog.score("dive", tmp_path / "data", replies, settings=settings)
    summary = report["summary"]
    assert (summary["quality"], summary["overall"], summary["missing"]) == (100, 50, 1)
    assert summary["latency"] == pytest.approx(0.5, abs=0.03)
    assert "silero-vad" in report["signature"]
    assert "whisper-tiny" in report["signature"]
    timing = avdialog.score("dive", tmp_path / "data", replies, settings={"recogniser": "none"})
    assert (timing["summary"]["latency"], timing["summary"]["quality"]) == (
        summary["latency"],
        None,
    )

"""The `evaluate` modules of whole benchmarks, in each way that `evaluate` lets one use them."""

import json
import re
import shutil
import subprocess
import sys
from functools import cache

import numpy as np
import pytest
from aiohttp import web
from hypothesis import given
from hypothesis import strategies as st

import avdialog
from support.cases import ROOT
from support.commands import cli
from support.dialogues import words_in, write_items
from support.levels import questions
from support.streams import layout, tone

pytestmark = pytest.mark.slow

FORMATS = ROOT / "tests" / "data" / "formats"
REPLIES = ["yes", "no", "no", "yes", None, "yes", "yes"]
SLOT = {"start": 0, "end": 2, "expect": "speak", "reference": "blue"}
REFERENCES = {
    "avi": {"task": "ASQA", "label": "quiet", "options": ["loud", "quiet"]},
    "multi": {"task": "dialogue", "lang": "en"},
    "partner": {"checks": {"accept": ["red"], "reject": ["blue"]}},
    "dive": {"task": "VTI", "slots": [SLOT]},
}


def load(name, **options):
    import evaluate

    return evaluate.load(avdialog.metric_path(name), **options)


def rows_of(data):
    import datasets

    [config] = datasets.get_dataset_config_names(str(data))
    return datasets.load_dataset(str(data), config, split="test")


@pytest.fixture
def data(tmp_path):
    avdialog.build("avi_bench", tmp_path / "data", source=questions(tmp_path / "levels", 7))
    return tmp_path / "data"


def test_adding_in_any_order_and_combining_give_the_same(data):
    import evaluate

    references, claim = list(rows_of(data)["reference"]), {"data": data, "prompts": "dataset"}
    whole = load("avi").compute(predictions=REPLIES, references=references, **claim)
    [task] = whole["tasks"].values()
    assert (0 < task["score"] < 100, task["missing"]) == (True, 1)
    for metric in (load("avi"), both := evaluate.combine([load("avi"), load("choice_accuracy")])):
        metric.add_batch(predictions=REPLIES[4:], references=references[4:])
        for reply, reference in zip(REPLIES[:4], references, strict=False):
            metric.add(prediction=reply, reference=reference)
        result = metric.compute(**claim)
        assert result["tasks"] == whole["tasks"]
        assert metric is not both or (result["score"], result["low"]) == (
            task["score"],
            task["low"],
        )


def test_processes_each_add_their_rows_and_one_may_have_none(data, tmp_path):
    code = f"""
import json, sys, avdialog, datasets, evaluate
rank, references = int(sys.argv[1]), {list(rows_of(data)["reference"])!r}
options = dict(num_process=3, process_id=rank, experiment_id="job", cache_dir={str(tmp_path)!r})
metric = evaluate.load(avdialog.metric_path("avi"), timeout=120, **options)
if rank < 2:
    metric.add_batch(predictions={REPLIES}[rank::2], references=references[rank::2])
print(json.dumps(metric.compute(data={str(data)!r})))
"""
    references = rows_of(data)["reference"]
    whole = load("avi").compute(predictions=REPLIES, references=references, data=data)
    command = [sys.executable, "-c", code]
    running = [subprocess.Popen([*command, rank], stdout=subprocess.PIPE) for rank in "012"]
    assert [json.loads(each.communicate()[0]) for each in running] == [whole, None, None]
    with pytest.raises(avdialog.InputError, match="experiment_id"):
        load("avi", num_process=2)


@pytest.mark.parametrize(
    ("name", "right", "wrong", "shape"),
    [
        ("avi", "loud", ["loud"], '"A dog."'),
        ("avi", "loud", [{"generated_text": "loud"}], '"A dog."'),
        ("avi", "loud", {"audio": tone(1), "sampling_rate": 16_000}, '"A dog."'),
        ("multi", ["Hi."], "Hi.", "a reply for each turn"),
        ("multi", ["Hi."], [["Hi."]], "a reply for each turn"),
        ("partner", "Red.", ["Red."], '"sampling_rate": 16000'),
        ("dive", [], "Blue.", '"start": 2.5'),
        ("dive", [], {"start": 1, "end": 2, "text": "Blue."}, '"start": 2.5'),
        ("dive", [], [(1, 2, "Blue.")], '"start": 2.5'),
    ],
)
def test_a_wrong_shape_is_refused_as_it_is_added_and_loses_no_row(name, right, wrong, shape):
    metric = load(name)
    metric.add(prediction=right, reference=REFERENCES[name])
    with pytest.raises(avdialog.InputError, match=r"^prediction 1\b") as refused:
        metric.add(prediction=wrong, reference=REFERENCES[name])
    assert shape in refused.value.fix
    assert [task["items"] for task in metric.compute()["tasks"].values()] == [1]


_KEYS = ["text", "audio", "sampling_rate", "reply", "turns", "start", "end", "utterances", "array"]
_VALUES = st.recursive(
    st.none() | st.booleans() | st.floats() | st.sampled_from(["", "A", 16_000, b"", np.zeros(3)]),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(_KEYS), inner, max_size=3)
    ),
    max_leaves=5,
)
_loaded = cache(load)


@pytest.mark.parametrize("name", REFERENCES)
@given(_VALUES)
def test_any_prediction_is_added_or_refused_with_its_row(name, value):
    metric, problem = _loaded(name), None
    number = metric._added
    try:
        metric.add(prediction=value, reference=REFERENCES[name])
    except avdialog.InputError as error:
        problem = error.problem
    assert problem.startswith(f"prediction {number}") if problem else metric._added == number + 1


def test_dives_judge_gives_the_commands_verdicts_and_a_failure_loses_no_row(tmp_path, server):
    layout(tmp_path, count=3)
    avdialog.build("dive_bench", data := tmp_path / "data", source=tmp_path)
    said = [[{"start": 1, "end": 2, "text": text}] for text in ("Blue.", "Red.", "Blue!")]
    rows = [{"id": f"i{n}", "utterances": each} for n, each in enumerate(said)]
    file = write_items(tmp_path / "saved", rows) / "items.jsonl"
    metric = load("dive")
    metric.add_batch(predictions=said, references=rows_of(data)["reference"])
    server.answer = lambda body: web.Response(status=401)
    with pytest.raises(avdialog.InputError, match="401"):
        metric.compute(data=data, judge="openai:j")
    server.answer = lambda b: json.dumps({"reason": "So.", "right": "Blue" in words_in(b)})
    judged = metric.compute(data=data, judge="openai:j")
    scored = avdialog.score("dive", data, file, judge="openai:j")
    assert (judged["tasks"], judged["signature"]) == (scored["tasks"], scored["signature"])
    columns = {"references": rows_of(data)["reference"], "inputs": rows_of(data)["inputs"]}
    part = load("dive_quality").compute(predictions=said, judge="openai:j", **columns)
    assert part["score"] == judged["summary"]["quality"] == pytest.approx(200 / 3)


def test_the_rows_of_a_compute_that_fails_outlive_the_process():
    reply = {"text": "Red.", "audio": tone(0.3), "sampling_rate": 16_000}
    rows = {"predictions": [reply, None], "references": [REFERENCES["partner"]] * 2}
    metric = load("partner")
    metric.add_batch(**rows)
    with pytest.raises(avdialog.InputError, match="unknown keyword") as failed:
        metric.compute(jugde="openai:j")
    metric = load("partner")
    exec(re.search("call `(.*)`", failed.value.__notes__[0])[1], {"metric": metric, "json": json})
    assert metric.compute(recogniser="none") == load("partner").compute(**rows, recogniser="none")


def test_a_cache_that_cannot_be_written_does_not_hide_why_a_compute_failed(tmp_path, monkeypatch):
    metric = load("partner")
    metric.add(prediction="Red.", reference=REFERENCES["partner"])
    (tmp_path / "file").touch()
    monkeypatch.setenv("AVDIALOG_CACHE", str(tmp_path / "file"))
    with pytest.raises(avdialog.InputError, match="unknown keyword") as failed:
        metric.compute(jugde="openai:j")
    assert "could not be saved" in failed.value.__notes__[0]


def test_partners_judge_asks_for_the_data(server):
    with pytest.raises(avdialog.InputError, match="add data=DATA"):
        load("partner").compute(
            predictions=["Red."], references=[REFERENCES["partner"]], judge="openai:j"
        )
    assert server.bodies == []


def test_speech_alone_is_transcribed_as_a_run_would(tmp_path):
    from support.talks import LJ, RATE, say

    speech = {"audio": say(LJ, "I think that the colour is red."), "sampling_rate": RATE}
    ears = {"recogniser": "hf:openai/whisper-tiny"}
    result = load("partner").compute(
        predictions=[speech], references=[REFERENCES["partner"]], **ears
    )
    assert (result["summary"]["accuracy"], "whisper-tiny" in result["signature"]) == (100, True)

    track = {**speech, "audio": np.concatenate([np.zeros(RATE), speech["audio"]])}
    slot = {**SLOT, "checks": {"accept": [["red"]], "reject": ["blue"]}}
    references = [{"task": "VTI", "slots": [slot]}]
    summary = load("dive").compute(predictions=[track], references=references, **ears)["summary"]
    assert (summary["quality"], summary["latency"]) == (100, pytest.approx(1, abs=0.05))


def test_only_the_claim_signs_as_a_run_and_only_the_first_rows_as_a_limit(data, tmp_path, server):
    def signature(rows, **claim):
        given = {"predictions": ["yes"] * len(rows), "references": rows["reference"]}
        return load("avi").compute(**given, data=data, **claim)["signature"]

    rows = rows_of(data)
    ran = avdialog.run("avi", "openai:m", tmp_path / "run", data=data, limit=3)["signature"]
    assert signature(rows.select([2, 0, 1]), prompts="dataset") == ran
    assert "subset:#" in signature(rows.select([0, 1, 5]), prompts="dataset")
    assert "prompts:unknown" in signature(rows)
    saved = write_items(tmp_path / "saved", [{"key": key, "reply": "yes"} for key in rows["key"]])
    flags = ("--data", data, "--predictions", saved / "items.jsonl", "--prompts", "dataset")
    scored = json.loads(cli("score", "avi", *flags, "--json").stdout)
    assert scored["signature"] == signature(rows, prompts="dataset")


def test_a_new_build_of_the_same_name_does_not_load_as_the_earlier(data, tmp_path):
    assert len(rows_of(data)) == 7
    shutil.rmtree(data)
    avdialog.build("avi_bench", data, source=questions(tmp_path / "fewer", 3))
    assert len(rows_of(data)) == 3


def test_rows_of_other_data_and_repeated_rows_are_refused(data):
    first = rows_of(data)["reference"][0]
    edited = json.dumps(json.loads(first) | {"label": "maybe"})
    for references, cause in (
        ([first, first], "gather_for_metrics"),
        ([first, edited], "no row of"),
    ):
        with pytest.raises(avdialog.InputError, match=cause):
            load("avi").compute(predictions=["yes"] * 2, references=references, data=data)


def test_a_dataset_of_format_1_scores_and_can_make_the_claim_once_upgraded(tmp_path, server):
    import datasets

    def score(data, **claim):
        references = datasets.load_dataset(str(data), "AMIC", split="test")["reference"]
        given = {"predictions": ["{}"] * len(references), "references": references}
        return load("avi").compute(**given, data=data, **claim)

    old = shutil.copytree(FORMATS / "dataset-1", tmp_path / "old")
    with pytest.raises(avdialog.InputError, match="data upgrade"):
        score(old, prompts="dataset")
    assert cli("data", "upgrade", old, "--out", tmp_path / "new").exit_code == 0
    assert score(tmp_path / "new") == score(old)
    ran = avdialog.run("avi", "openai:m", tmp_path / "run", data=old, tasks="AMIC")
    assert score(tmp_path / "new", prompts="dataset")["signature"] == ran["signature"]

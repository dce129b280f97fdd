"""The `.eval_results` entry, read back with the Hub client's own parser."""

import pytest
import yaml
from huggingface_hub import parse_eval_result_entries

import avdialog
from avdialog.benchmarks.registry import make_benchmark
from avdialog.data.dataset import read_index
from avdialog.hub.eval_results import eval_yaml
from support.boards import references, scored_run
from support.commands import cli
from support.hub_repo import OWNER, VISITOR, Site
from support.scripts import own_dataset
from support.timelines import row, slot, write_rows


@pytest.fixture
def clone(tmp_path):
    (tmp_path / "clone").mkdir()
    return tmp_path / "clone"


def entries(text):
    return {each.task_id: each for each in parse_eval_result_entries(yaml.safe_load(text))}


def write(run, clone, dataset="me/items"):
    return cli("submit", run, "--eval-results", clone, "--eval-dataset", dataset)


def only(clone):
    [file] = clone.glob(".eval_results/*.yaml")
    return entries(file.read_text())


def test_a_clone_gets_each_score_with_its_data_and_signature(hub, clone, tmp_path):
    run = scored_run(references(tmp_path / "levels"), tmp_path, 15)
    assert write(run, clone, f"me/items@{'a' * 40}").exit_code == 0
    found, report = only(clone), avdialog.report(run)
    assert {task: each.value for task, each in found.items()} == {"ASQA": 75, "AVH": 75}
    for each in found.values():
        assert (each.dataset_id, each.dataset_revision) == ("me/items", "a" * 40)
        assert "not the official set" in each.notes
        assert each.notes.endswith(report["signature"])
    assert hub.asked == []


@pytest.mark.parametrize("absent", [0, 1])
def test_the_overall_needs_a_reply_to_every_item_of_every_task(hub, clone, tmp_path, absent):
    tasks, run = make_benchmark("dive").task_names, tmp_path / "run"
    slots = [{**slot(1, 3), "reference": "blue", "checks": {"accept": [["blue"]]}}]
    write_rows(tmp_path / "data" / "items.jsonl", *(row(t, t, slots=slots) for t in tasks))
    said = [{"id": task, "utterances": [{"start": 2, "end": 3, "text": "Blue."}]} for task in tasks]
    write_rows(tmp_path / "said.jsonl", *said[absent:])
    report = avdialog.score("dive", tmp_path / "data", tmp_path / "said.jsonl", out=run)
    assert report["summary"]["overall"] is not None
    assert (f"complete and scored: {tasks[0]}." in write(run, clone).stderr) == bool(absent)
    assert list(only(clone)) == ([*tasks[1:]] if absent else ["overall", *tasks])


def test_part_of_a_task_is_no_result(hub, clone, tmp_path, server):
    data = references(tmp_path / "levels")
    avdialog.run("avi", "baseline:random", tmp_path / "few", data=data, limit=4)
    assert "no task that is whole" in write(tmp_path / "few", clone).stderr

    server.answer = lambda body: 400 if "Question 3?" in str(body) else "yes"
    report = avdialog.run("avi", "openai:m", tmp_path / "failed", data=data, tasks="AVH")
    assert (report["tasks"]["AVH"]["failed"], report["tasks"]["AVH"]["score"]) == (1, 100)
    assert "no task that is whole" in write(tmp_path / "failed", clone).stderr
    assert not any(clone.iterdir())


def test_other_data_is_never_filed_under_the_papers_benchmark(hub, clone, tmp_path):
    run = scored_run(references(tmp_path / "levels"), tmp_path, 15)
    for dataset in ("FudanCVL/AVIBench", "mirror/avi-bench"):
        assert "named for the paper's benchmark" in write(run, clone, dataset).stderr
    assert "is no Hub id" in write(run, clone, "items").stderr
    assert "--eval-dataset" in cli("submit", run, "--eval-results", clone).stderr
    assert "no such folder" in write(run, clone / "absent").stderr
    assert not any(clone.iterdir())


def test_a_pull_request_names_the_commit_that_holds_the_runs_items(hub, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", OWNER)
    site, run, data = Site(hub), tmp_path / "run", own_dataset(tmp_path / "d")
    model = site.create("other/model", "model")
    site.create("team/layout", files={"levels.zip": b""})
    cli("data", "push", data, "team/items", "--public")
    cli("data", "push", own_dataset(tmp_path / "e", folders=("AVQA",)), "team/else", "--public")
    for name in ("team/items", "team/else"):
        site.repos["dataset", name].approved.add("visitor")
    monkeypatch.setenv("HF_TOKEN", VISITOR)
    avdialog.run("avi", "baseline:random", run, data="team/items")

    for wrong in ("team/else", "team/layout"):
        assert "does not hold the items that were run" in write(run, "other/model", wrong).stderr
    assert "nor a Hub model" in write(run, "other/absent", "team/items").stderr
    urls = {cli("submit", run, "--eval-results", "other/model").stdout for _ in range(2)}
    assert (urls, len(model.pulls)) == ({f"{model.url}/discussions/1\n"}, 1)
    [(path, text)] = model.pulls[0].changes.items()
    entry, items = entries(text)["ASQA"], site.repos["dataset", "team/items"]
    assert path.startswith(".eval_results/items-")
    assert (entry.dataset_id, entry.dataset_revision) == ("team/items", items.head)

    described = yaml.safe_load(eval_yaml(make_benchmark("avi"), read_index(data)))
    assert set(described) == {"name", "description", "evaluation_framework", "tasks"}
    assert described["tasks"] == [
        {"id": "overall"},
        {"id": entry.task_id, "config": "ASQA", "split": "test"},
    ]

"""What `compare --margin` asks for when it cannot tell, checked by doing as it says."""

import re

import pytest

import avdialog
from support.commands import cli, model_file
from support.dialogues import Cast, dialogue, write_items
from support.levels import questions
from support.server import number_of


def priced(path, model="openai:m", price=200, **settings):
    model_file(path, model, **settings)
    path.write_text(f"{path.read_text()}\n[prices]\ninput = {price}\noutput = 0\n")
    return path


def needed(first, second, margin):
    return avdialog.compare(first, second, margin=margin)["decision"]["needed"]


def test_the_suggested_limit_ships_at_the_cost_that_was_named(tmp_path, server):
    data = questions(tmp_path / "levels", 200)
    server.answer = lambda body: "yes" if number_of(body) % 3 else "no"
    old, new = priced(tmp_path / "old.toml"), priced(tmp_path / "new.toml", "openai:new", 600)

    def run_both(first_limit, second_limit):
        return (
            avdialog.run("avi", old, tmp_path / "a", data=data, limit=first_limit),
            avdialog.run("avi", new, tmp_path / "b", data=data, limit=second_limit, repeats=2),
        )

    pilots = run_both(20, 10)
    asked, need = len(server.bodies), needed(*pilots, 15)
    text = cli("compare", tmp_path / "a", tmp_path / "b", "--margin", 15).stdout
    limit = int(re.search(r"--limit (\d+)", text)[1])
    assert (need["limit"], need["items"], need["too_few"]) == (limit, 2 * limit - 30, {})
    assert f"costing about {need['cost']:,.4f}" in text

    larger = run_both(limit, limit)
    spent = [sum(run["usage"]["model"]["cost"] for run in runs) for runs in (pilots, larger)]
    assert need["cost"] == pytest.approx(spent[1] - spent[0])
    requests = sum(run["usage"]["model"]["requests"] for run in need["runs"].values())
    assert requests == len(server.bodies) - asked
    assert avdialog.compare(*larger, margin=15)["decision"]["verdict"] == "ship"


def test_a_cost_that_was_never_recorded_is_not_0(tmp_path, server, marked):
    data = questions(tmp_path / "levels", 6)
    first = avdialog.run("avi", priced(tmp_path / "m.toml"), tmp_path / "a", data=data)
    second = avdialog.run("avi", "openai:new", tmp_path / "b", data=data)
    need = needed(first, second, 10)
    limit, (one, other) = need["limit"], (run["usage"]["model"] for run in need["runs"].values())
    assert (need["cost"], one["cost"]) == (None, pytest.approx(limit / 10))
    assert other == {
        "requests": limit,
        "input_tokens": 500 * limit,
        "output_tokens": 2 * limit,
        "cost": None,
    }
    assert (need["too_few"], need["data"]) == ({"ASQA": 6}, f"avi_open@2:size={limit}")

    imported = avdialog.compare(marked("c", AVM="10"), marked("d", AVM="10"), margin=10)
    assert imported["decision"]["needed"]["cost"] is None
    assert "made elsewhere, so their cost is not known" in str(imported)


def test_cached_replies_are_priced_as_the_others(tmp_path, server):
    data, model = questions(tmp_path / "levels", 6), priced(tmp_path / "m.toml")
    runs = [
        avdialog.run("avi", model, tmp_path / name, data=data, limit=limit, cache=True)
        for name, limit in (("a", 3), ("b", 6), ("c", 6))
    ]
    assert [run["usage"]["model"]["cached"] for run in runs] == [0, 3, 6]
    need = needed(*runs[1:], 10)
    partly, wholly = (run["usage"]["model"]["cost"] for run in need["runs"].values())
    assert (partly, wholly, need["cost"]) == (pytest.approx(need["limit"] / 10), None, None)


def test_the_judge_and_the_simulated_user_are_counted(tmp_path, server):
    cast = Cast(server, tmp_path)
    cast.model = lambda body: "Go on."
    data = write_items(tmp_path / "data", [dialogue(n, 2) for n in range(3)])
    voice = tmp_path / "voice.toml"
    voice.write_text('model = "openai:tts"\nprices = { minute = 3 }')
    options = {
        "data": data,
        "judge": priced(tmp_path / "judge.toml", "openai:judge", 1000),
        "user": priced(tmp_path / "user.toml", "openai:user", 50),
        "settings": cast.settings | {"voice": str(voice)},
    }
    model = priced(tmp_path / "m.toml", "openai:model")
    first, second = (avdialog.run("multi", model, tmp_path / name, **options) for name in "ab")
    assert second["usage"]["text"]["cost"] is None  # its verdicts came from the cache
    need = needed(first, second, 10)
    costs = {party: used["cost"] for party, used in need["runs"]["first"]["usage"].items()}
    scale = need["limit"] / 3
    assert {"model", "user", "voice", "text"} <= costs.keys()
    assert costs == pytest.approx({p: used["cost"] * scale for p, used in first["usage"].items()})
    assert need["cost"] == pytest.approx(2 * sum(costs.values()), rel=0.001)


def test_a_larger_suite_keeps_its_seed_and_has_the_items(tmp_path):
    def run(name, data):
        options = {"data": data, "tasks": "AVM", "voice": "espeak"}
        return avdialog.run("avi", "baseline:random", tmp_path / name, **options)

    need = needed(*(run(name, "avi_open:seed=7,size=4") for name in "ab"), 20)
    assert need["data"] == f"avi_open@2:seed=7,size={need['limit']}"
    assert run("c", need["data"])["tasks"]["AVM"]["items"] == need["limit"]
    huge = needed(tmp_path / "a", tmp_path / "b", 0.1)
    assert huge["data"] is None
    assert f"data build avi_open --size {huge['limit']}" in huge["advice"][1]


def test_it_also_says_what_would_decide_if_the_measured_difference_is_true(marked):
    first = marked("a", AVM="1" * 20 + "0" * 20)
    better = needed(first, marked("b", AVM="0" * 3 + "1" * 24 + "0" * 13), 2)
    worse = needed(first, marked("c", AVM="0" * 7 + "1" * 16 + "0" * 17), 2)
    assert (better["as_measured"]["verdict"], worse["as_measured"]["verdict"]) == ("ship", "hold")
    assert 40 < better["as_measured"]["limit"] < worse["as_measured"]["limit"] < better["limit"]
    assert needed(first, marked("d", AVM="0" * 2 + "1" * 18 + "0" * 20), 5)["as_measured"] is None


def test_no_size_ships_an_equal_model_at_a_margin_of_0(marked):
    compared = avdialog.compare(marked("a", AVM="1100"), marked("b", AVM="1010"), margin=0)
    assert compared["decision"]["needed"]["limit"] is None
    assert "A margin of 0 ships only a model that is better" in str(compared)

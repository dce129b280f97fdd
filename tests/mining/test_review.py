import json
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import count
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import urljoin, urlsplit

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from avdialog import InputError
from avdialog.benchmarks.builders.card import render_card
from avdialog.benchmarks.registry import make_benchmark
from avdialog.catalog.loader import open_data
from avdialog.data.dataset import DatasetIndex, TaskIndex, read_index
from avdialog.mining.decisions import (
    Decision,
    DecisionLog,
    apply_edits,
    candidate_digest,
    read_decisions,
)
from avdialog.mining.export import (
    allows_sharing,
    describe_source,
    export,
    hide_working_files,
    without_local_paths,
)
from avdialog.mining.folder import Candidate, MiningFolder
from avdialog.mining.records import MiningManifest
from avdialog.web import server
from support.browser import open_page
from support.cases import ROOT
from support.commands import cli
from support.curation import MARKUP, SAID, calls_of, decide, exported, make_mine
from support.media import needs_ffmpeg
from support.review_pages import begin
from support.server import free_port

ROW = {
    "id": "one",
    "source": "a.mp4",
    "licence": "CC BY 4.0",
    "lang": "en",
    "persona": "A host.",
    "reference": {"text": "The red one did.", "audio": "one.wav"},
}


def candidate(**changes):
    return Candidate({**ROW, **changes}, None, None, None, {}, [])


def decision(about, reason=None, **more):
    fields = {"verdict": "rejected" if reason else "accepted", "reason": reason, **more}
    shown = {"id": about.row["id"], "shown": candidate_digest(about)}
    return Decision(**{"who": "Ana", "when": "2026-01-02T03:04:05Z", **shown, **fields})


def test_the_last_decision_stands_for_the_candidate_as_it_was_shown(tmp_path):
    one, log = candidate(), DecisionLog(tmp_path)
    first, second = decision(one), decision(one, "privacy", when="2020-01-01T00:00:00Z")
    assert read_decisions(tmp_path, [one]) == {}
    assert log.add(first, None)
    assert not log.add(second, None)
    assert log.add(second, first)
    assert log.read() == [first, second]
    assert read_decisions(tmp_path, [candidate(source="b.mp4", licence="MIT")]) == {"one": second}
    for other in (candidate(persona="A guest."), replace(one, doubts=["A third voice?"])):
        assert read_decisions(tmp_path, [other]) == {}


@settings(max_examples=8)
@given(st.text(), st.floats(0, 1))
def test_a_log_cut_anywhere_keeps_whole_decisions_and_takes_more(tmp_path_factory, text, share):
    log = DecisionLog(tmp_path_factory.mktemp("log"))
    made = [decision(candidate(id=name), edits={"target": text}) for name in "abc"]
    for each in made[:2]:
        log.add(each, None)
    whole = log.path.read_bytes()
    size = round(len(whole) * share)
    log.path.write_bytes(whole[:size])
    kept = made[: whole[: size + 1].count(b"\n")]
    assert log.read() == kept
    log.add(made[2], None)
    assert log.read() == [*kept, made[2]]


def test_a_last_line_without_its_line_break_counts(tmp_path):
    log, (one, two) = DecisionLog(tmp_path), (decision(candidate(id=name)) for name in "ab")
    log.add(one, None)
    log.path.write_bytes(log.path.read_bytes().strip())
    log.add(two, None)
    assert log.read() == [one, two]


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("}\n", "\n", "line 1: not a decision"),
        ('"privacy"', "null", "line 1: not a decision"),
        ('"format": 1', '"format": 2', "upgrade avdialog"),
    ],
)
def test_a_damaged_line_is_not_passed_over(tmp_path, old, new, said):
    log = DecisionLog(tmp_path)
    log.add(decision(candidate(), "privacy"), None)
    log.path.write_text(log.path.read_text().replace(old, new))
    with pytest.raises(InputError, match=said):
        log.read()


def test_of_reviewers_who_decide_at_once_one_wins_each_item(tmp_path):
    made = [decision(candidate(id=str(n // 4)), who=f"R{n}") for n in range(12)]
    with ThreadPoolExecutor(6) as pool:
        saved = list(pool.map(lambda each: DecisionLog(tmp_path).add(each, None), made))
    assert sum(saved) == 3
    assert sorted(each.id for each in DecisionLog(tmp_path).read()) == ["0", "1", "2"]


def test_decisions_of_format_1_open():
    one, two = candidate(), candidate(id="two")
    found = read_decisions(ROOT / "tests" / "data" / "formats" / "decisions-1", [one, two])
    assert apply_edits(one.row, found["one"].edits)["reference"]["text"] == "红色的那个。"
    assert (found["two"].reason, found["two"].who, found["two"].when.year) == ("privacy", "B", 2026)


def test_only_plain_licences_allow_sharing():
    assert all(map(allows_sharing, ["CC0", "cc-by-4.0", " CC BY-SA 3.0", "Public Domain", "MIT"]))
    closed = ["", "unknown", "CC BY-ND 4.0", "cc-by-nc-sa-4.0", "CC BY 4.0, but ask first", "CC"]
    assert not any(map(allows_sharing, closed))


def described(*changes):
    return describe_source(
        [without_local_paths({**ROW, "reviewed": True, **each}) for each in changes]
    )


def test_the_card_lists_sources_and_models_but_no_path():
    made = {"model": "hf:/home/me/my models/omni", "listen": {"asr": "openai/whisper-tiny"}}
    source = described(
        {"source": "C:\\Users\\me\\a.mp4", "provenance": made},
        {"source": "/home/me/a.mp4", "reviewed": False},
        {
            "source": "https://me:pw@example.org/watch?v=1&access_token=pw",
            "licence": "CC0",
            "provenance": {"uploader": "\\<b>Bo\n# Big", "title": "Not a model"},
        },
    )
    task = TaskIndex(items=3, fingerprint="f", checksum="f", files={"next_turn": "data/x"})
    index = DatasetIndex(benchmark="partner", source=source, tasks={"next_turn": task})
    card = render_card(index, "x")
    for line in (
        "- a.mp4 (licence: CC BY 4.0): 2 items",
        r"- https://example.org/watch?v=1 by \\\<b\>Bo # Big (licence: CC0): 1 item",
        "- model: hf:omni",
        "- listen asr: openai/whisper-tiny",
    ):
        assert line in card.splitlines()
    assert "are model-labelled. A reviewer checked 2 of the 3 items" in card
    assert "1 of 3 items are unreviewed" in card
    assert not any(word in card for word in ("/home", "Users", "pw", "Not a model"))
    assert (source.licence, source.redistributable) == ("mixed", True)
    assert not described({}, {"licence": "CC BY-NC 4.0"}).redistributable
    assert described({}, {"licence": "Unknown"}).licence is None


@pytest.mark.slow
@needs_ffmpeg
def test_bad_edits_and_overtaken_decisions_are_not_saved(mine):
    call = calls_of(mine)
    item = call("resume")["item"]
    turn = item["fields"]["history"][0]
    for edits, said in (
        ({"target": " "}, "next turn is empty"),
        ({"role": "C"}, "not be a valid item"),
        ({"persona": "Half a pair: \ud83d"}, "the persona has a character"),
        ({"history": 3}, "out of date"),
        ({"history": [{**turn, "text": ""}]}, "turn 1"),
        ({"iq_tags": ["wit"]}, "not be a valid item"),
        ({"evidence": [{"fact": "Late.", "time_s": 9}]}, "from 0 to before 4"),
        ({"persona": "x" * 300_000}, "past 200,000"),
        ({"video": "other.mp4"}, "out of date"),
        ({"reason": "boring"}, "out of date"),
    ):
        assert said in decide(call, 0, **edits)["error"]
    assert "Give your name" in call("decide", token=item["token"], fields={}, rater=" ")["error"]
    stale = call("decide", token=item["token"], version="of another licence", seen=None, fields={})
    assert "Not saved: mining has run again" in stale["warning"]
    assert read_decisions(mine.folder, mine.candidates()) == {}

    decide(calls_of(mine), 0, "privacy")
    late = call("decide", token=item["token"], version=item["version"], seen=None, fields={})
    assert "Not saved" in late["warning"]
    assert late["item"]["decision"]["reason"] == "privacy"
    assert decide(call, 0)["verdicts"] == ["accepted", None, None]
    assert [each.edits for each in read_decisions(mine.folder, mine.candidates()).values()] == [{}]


@pytest.mark.slow
@needs_ffmpeg
def test_the_export_follows_the_decisions(mine):
    from datasets import load_dataset

    call, folder, video = calls_of(mine), mine.folder, mine.folder.parent / "talk.mp4"
    hide_working_files(folder)
    with pytest.raises(FileNotFoundError, match="nothing-is-exported"):
        load_dataset(str(folder))
    decide(call, 0, "privacy")
    decide(call, 1, licence="All rights reserved")
    with ThreadPoolExecutor() as pool:
        both = pool.map(lambda _: export(MiningFolder.open(folder), unreviewed=True), range(2))
    assert list(both) == [(2, folder, 1)] * 2
    assert {text: item.hidden["reviewed"] for text, item in exported(folder).items()} == {
        SAID[2]: True,
        SAID[3]: False,
    }
    assert "1 of 2 items are unreviewed" in read_index(folder).source.notes[0]
    assert "may not be redistributed" in cli("data", "push", folder, "me/mined").output

    # A rejection takes effect even if another item's video has gone.
    decide(call, 0)
    decide(call, 1, "quality")
    away = video.rename(video.with_name("away.mp4"))
    with pytest.raises(InputError, match=r"talk\.mp4: no such file"):
        export(mine, unreviewed=True)
    assert list(exported(folder)) == [SAID[3]]
    away.rename(video)
    assert export(mine, unreviewed=False).items == 1
    assert (list(exported(folder)), read_index(folder).source.notes) == ([SAID[4]], ())
    assert cli("data", "check", folder).exit_code == 0

    assert export(make_mine(folder, video, "A guest."), unreviewed=False).items == 0
    assert not list(folder.rglob("*.parquet"))
    with pytest.raises(FileNotFoundError, match="nothing-is-exported"):
        load_dataset(str(folder))
    refused = cli("run", "partner", "--data", folder, "--model", "baseline:random", "--out", away)
    assert (refused.exit_code, f"avdialog review {folder}" in refused.output) == (2, True)


@pytest.mark.slow
@needs_ffmpeg
def test_an_export_stopped_at_any_step_leaves_a_whole_dataset(mine, monkeypatch):
    call = calls_of(mine)
    decide(call, 0, target="Version 0.")
    export(mine, unreviewed=False)
    partner, real = make_benchmark("partner"), Path.replace
    for step in range(1, 4):
        steps = count(1)

        def stopping(path, target, step=step, steps=steps):
            if "mining" not in target.relative_to(mine.folder).parts and next(steps) == step:
                raise KeyboardInterrupt
            return real(path, target)

        decide(call, 0, target=f"Version {step}.")
        with monkeypatch.context() as patch:
            patch.setattr(Path, "replace", stopping)
            with pytest.raises(KeyboardInterrupt):
                export(mine, unreviewed=False)
        dataset = open_data(partner, mine.folder, None)
        assert dataset.items[0].hidden["reference"] == f"Version {step - 1}."
        assert dataset.files(dataset.items[0])["video"][0].read()
        card = (mine.folder / "README.md").read_text()
        assert any(file.name in card for file in mine.folder.glob("data/*"))
        export(mine, unreviewed=False)
    assert list(exported(mine.folder)) == ["Version 3."]
    assert len(list(mine.folder.glob("data/*"))) == 1


@pytest.mark.slow
@needs_ffmpeg
def test_the_page_in_a_browser(mine, monkeypatch):
    from playwright.sync_api import expect

    folder, addresses, hosts = mine.folder, [], set()

    def at(place):
        expect(page.locator("#place")).to_have_text(place, timeout=60_000)
        if place != "End":
            expect(page.locator("#accept")).to_be_enabled(timeout=60_000)

    def review(work):
        """Run the command, and do `work` on its page before it is stopped."""

        def wait(served):
            try:
                hosts.add(urlsplit(served.url).netloc)
                page.goto(served.url)
                begin(page, "Ana Quist")
                work()
            finally:
                served.close()

        monkeypatch.setattr(server, "serve_until_stopped", wait)
        return cli("review", folder, "--port", free_port()).output

    def accept_and_edit():
        at("1 of 3")
        expect(page.locator("#doubts")).to_contain_text("A third voice may speak.")
        assert page.get_by_label("Turn 2").input_value() == MARKUP
        assert page.locator("#replies blockquote").first.text_content() == MARKUP
        assert page.locator("#sheet :is(img, blockquote b)").count() == 0
        page.keyboard.press("p")
        page.wait_for_function("document.querySelector('#clip video').currentTime > 0")
        lengths = page.eval_on_selector_all("video", "all => all.map(v => v.duration)")
        assert lengths == pytest.approx([4.1, 1.1], abs=0.11)
        page.keyboard.press("a")
        at("2 of 3")
        page.click("#export")
        expect(page.locator("#notice")).to_contain_text("Exported 1 item", timeout=60_000)
        assert list(exported(folder)) == [SAID[4]]

        page.fill("#target", "")
        page.click("#accept")
        expect(page.locator("#problem")).to_contain_text("next turn is empty")
        page.type("#target", "a 1 <i>ball</i>?")  # not taken as shortcuts
        page.click("#skip")
        at("3 of 3")
        page.click("#back")
        at("2 of 3")
        page.get_by_label("Turn 1").fill("Look here.")
        for speaker in page.locator("[data-speaker]").all():
            speaker.click()
        page.check("[value=reasoning]")
        page.click("#add")
        page.keyboard.type("It stops.")
        page.keyboard.press("Control+Enter")
        at("3 of 3")
        log = urljoin(page.url, f"/gradio_api/file={DecisionLog(folder).path}")
        assert page.request.get(log).status == 403

    def reject():
        at("3 of 3")
        page.keyboard.press("3")
        at("End")
        page.fill("#goto", "1")
        page.keyboard.press("Enter")
        expect(page.locator("#decision")).to_contain_text("Accepted by Ana Quist")
        page.click("[value=privacy]")
        expect(page.locator("#count")).to_have_text("1 accepted, 2 rejected, 0 to go")
        followed = threading.Event()
        monkeypatch.setattr("avdialog.mining.review_page.print_status", lambda text: followed.set())
        page.close()
        assert followed.wait(60)
        assert list(exported(folder)) == ["a 1 <i>ball</i>?"]

    with open_page("about:blank") as page:
        page.on("request", lambda request: addresses.append(request.url))
        assert "Exported 2 items" in review(accept_and_edit)
        assert list(exported(folder)) == ["a 1 <i>ball</i>?", SAID[4]]
        assert "Exported 1 item" in review(reject)

    (item,) = exported(folder).values()
    assert (item.inputs["role"], item.inputs["history"][0]["text"]) == ("B", "Look here.")
    assert item.hidden["iq_tags"] == ["recognition", "reasoning"]
    assert item.hidden["evidence"][1] == {"fact": "It stops.", "time_s": 0}
    assert {urlsplit(each.removeprefix("blob:")).netloc for each in addresses} - {""} == hosts
    logged = [json.loads(line) for line in DecisionLog(folder).path.read_text().splitlines()]
    assert [each["reason"] for each in logged] == [None, None, "not_visual", "privacy"]
    shared = [item.reference(), *((folder / n).read_text() for n in ("README.md", "avdialog.json"))]
    assert not any(word in text for text in shared for word in ("Quist", str(folder.parent)))


def test_a_plain_kill_stops_the_page_as_ctrl_c_does(monkeypatch):
    handlers, closed = {}, []
    monkeypatch.setattr(signal, "signal", handlers.__setitem__)
    monkeypatch.setattr(signal, "getsignal", lambda number: signal.SIG_DFL)

    class Killed:
        def wait(self, seconds):
            handlers[signal.SIGTERM](signal.SIGTERM, None)

    monkeypatch.setattr(server, "threading", SimpleNamespace(Event=Killed))
    server.serve_until_stopped(server.RunningPage("", lambda: closed.append(True)))
    assert closed == [True]


def test_the_command_refuses_what_it_cannot_review(tmp_path):
    MiningFolder(tmp_path, MiningManifest()).save()
    for arguments, said in (
        ([tmp_path], "has no item to review"),
        ([tmp_path, "--data", tmp_path], "reviewed alone"),
        ([tmp_path / "run", "--unreviewed"], "is for a mining folder"),
    ):
        result = cli("review", *arguments)
        assert (result.exit_code, said in result.output) == (2, True)

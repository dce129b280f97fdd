"""What a run says of its own work: before it, about its waits, and when it is narrowed."""

import json
import signal

import pytest
from aiohttp import web

import avdialog
from avdialog.base.errors import InputError
from avdialog.base.paths import cache_dir
from support.commands import cli, journal, model_file
from support.dialogues import LIGHT, Cast, dialogue, tone, write_items
from support.levels import questions, row, write_levels
from support.scripts import SCRIPT
from support.server import free_port
from support.streams import layout, play, said
from support.turns_on_film import film, turn_row


@pytest.mark.parametrize("wrong", ["model", "judge"])
def test_a_wrong_address_is_found_before_the_suite_is_rendered(server, tmp_path, wrong):
    url = f"http://127.0.0.1:{free_port()}/v1"
    named = {"model": "openai:m", wrong: model_file(tmp_path / "m.toml", base_url=url, retries=0)}
    with pytest.raises(InputError, match=r"127\.0\.0\.1"):
        avdialog.run("avi", out=tmp_path / "run", tasks="ASQA", **named)
    assert list(cache_dir().rglob("*.zip")) == server.bodies == []


def test_the_lack_of_fense_is_said_before_the_first_request(server, tmp_path, capsys):
    data = write_levels(tmp_path / "levels", AVC=[row(["A dog."], audio_list=["a.wav"])])
    before = []
    server.answer = lambda body: before.append(capsys.readouterr().err) or "A dog."
    avdialog.run("avi", "openai:m", tmp_path / "run", data=data, settings={"embedding": "none"})
    assert "AVC will have no score" in before[0]


def test_a_dry_run_says_when_it_rendered_items(server, tmp_path):
    options = {"tasks": "ASQA", "limit": 2, "dry_run": True}
    first, second = (avdialog.run("avi", "openai:m", tmp_path / "run", **options) for _ in "12")
    assert str(cache_dir() / "suites") in first["notes"][0]
    assert "Nothing was" not in str(first)
    assert second["notes"][0] == "Nothing was sent or written."


def test_an_interrupted_build_says_that_nothing_is_kept(tmp_path):
    script = tmp_path / "mine.py"
    text = SCRIPT.format(terms={}, folders=("ASQA",))
    script.write_text(f"{text}            raise KeyboardInterrupt\n")
    result = cli("data", "build", script, "--out", tmp_path / "out")
    assert "was not written" in result.stderr
    assert "kept" not in result.stderr
    assert not (tmp_path / "out").exists()


def test_an_interrupt_inside_the_decoder_still_stops_a_build(tmp_path):
    script = tmp_path / "mine.py"
    decodes = """
            import io, signal
            from torchcodec.decoders import AudioDecoder

            class Interrupted(io.BytesIO):
                def read(self, size):
                    signal.raise_signal(signal.SIGINT)
                    return super().read(size)

            AudioDecoder(Interrupted(wav()))
"""
    script.write_text(SCRIPT.format(terms={}, folders=("ASQA",)) + decodes)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        result = cli("data", "build", script, "--out", tmp_path / "out")
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    finally:
        signal.signal(signal.SIGINT, before)
    assert "Stopped." in result.stderr
    assert not (tmp_path / "out").exists()


def limited_once(text):
    limit = [web.Response(status=429, headers={"Retry-After": "1"})]
    return lambda body: limit.pop() if limit else text


@pytest.mark.slow
def test_a_rate_limit_is_no_part_of_a_turns_latency(server, tmp_path):
    server.answer = limited_once("I see.")
    data = write_items(tmp_path / "data", [dialogue(0, turns=1)])
    settings = {**LIGHT, "input": "transcript"}
    avdialog.run("multi", "openai:m", tmp_path / "run", data=data, settings=settings)
    step, final = (line["output"] for line in journal(tmp_path / "run" / "replies"))
    assert step["waited"] >= 1
    assert final["turns"][0]["latency"] < step["waited"]


@pytest.mark.slow
def test_a_rate_limit_is_not_charged_to_a_polled_model(server, tmp_path):
    server.answer = limited_once("Red.")
    layout(tmp_path, duration=1)
    _, [line] = play(tmp_path, "openai:m", settings={"clock": "charged"})
    assert said(line)[0][0] < 2


@pytest.mark.parametrize(("recorded", "synthetic"), [(2, False), (1, True), (0, True)])
def test_recorded_lines_are_signed_as_recorded(server, tmp_path, recorded, synthetic):
    cast, item = Cast(server, tmp_path), dialogue(0, turns=2)
    for line in item["script"][:recorded]:
        line["audio"] = "line.wav"
    data = write_items(tmp_path / "data", [item])
    (data / "line.wav").write_bytes(tone())
    report = avdialog.run(
        "multi", cast.speaker, tmp_path / "run", data=data, settings=cast.settings
    )
    assert ("user_speech:recorded" in report["signature"]) == bool(recorded)
    assert ("recordings" in str(report)) == bool(recorded)
    assert ("prosody_preset" in report["signature"]) == ("presets" in str(report)) == synthetic

    file = tmp_path / "run" / "manifest.json"
    as_first_stored = json.loads(file.read_text())
    as_first_stored["conditions"].pop("user_speech", None)
    as_first_stored["conditions"]["user_voice"] = "prosody_preset:openai:tts"
    file.write_text(json.dumps(as_first_stored))
    stored = avdialog.report(tmp_path / "run")
    resumed = avdialog.run(
        "multi", cast.speaker, tmp_path / "run", data=data, settings=cast.settings
    )
    assert stored["signature"] == resumed["signature"] == report["signature"]


@pytest.mark.slow
def test_the_cliff_on_part_of_a_finished_run_leaves_nothing_pending(server, tmp_path):
    film(tmp_path / "data" / "talk.mp4", 2)
    data = write_items(tmp_path / "data", [turn_row(n, turns=2) for n in range(4)])
    model, server.answer = model_file(tmp_path / "m.toml", takes=[]), "It is red."

    def run(cliff, limit=None):
        settings = {"cliff": cliff, "input": "transcript"}
        report = avdialog.run(
            "partner", model, tmp_path / "run", data=data, settings=settings, limit=limit
        )
        assert report["complete"]
        assert report == avdialog.report(tmp_path / "run")
        assert report["tasks"]["next_turn"]["items"] == 4
        return cliff and report["details"]["context"]["rows"]["1 turn"]["accuracy"]["n"]

    assert [run(False), run(True, 2), run(True, 1), run(True)] == [False, 2, 2, 4]
    assert len(server.bodies) == 8


def test_more_trials_of_part_of_a_finished_run_leave_nothing_pending(server, tmp_path):
    data = questions(tmp_path / "levels", 4)
    avdialog.run("avi", "openai:m", tmp_path / "run", data=data)
    assert avdialog.run("avi", "openai:m", tmp_path / "run", data=data, limit=2, repeats=2)[
        "complete"
    ]


def test_saved_replies_need_not_cover_early_evidence(tmp_path):
    early = turn_row(1, task="early_evidence", evidence=[{"fact": "A fact", "time_s": 0.1}])
    data = write_items(tmp_path / "data", [turn_row(0), early])
    (data / "talk.mp4").touch()
    saved = tmp_path / "p.jsonl"
    saved.write_text(json.dumps({"id": "t0", "reply": "Red."}))
    assert list(avdialog.score("partner", data, saved)["tasks"]) == ["next_turn"]
    out = tmp_path / "run"
    named = avdialog.score("partner", data, saved, tasks="next_turn,early_evidence", out=out)
    assert named["tasks"]["early_evidence"]["missing"] == 1
    assert list(avdialog.score("partner", data, saved, out=out)["tasks"]) == ["next_turn"]

"""What a submission holds, and what stays behind."""

import json
import zipfile

import pytest
from aiohttp import web
from hypothesis import given
from hypothesis import strategies as st

import avdialog
from avdialog.leaderboard.board import open_board
from avdialog.leaderboard.submission_file import JsonSize, measure_json
from avdialog.leaderboard.submit import scrubbed
from support.boards import references, scored_run, submitted
from support.commands import cli, model_file
from support.dialogues import Cast, dialogue, tone, write_items
from support.levels import write_predictions
from support.server import completion, text_of


def test_the_command_writes_one_file_and_the_same_one_again(tmp_path):
    run = scored_run(references(tmp_path / "data"), tmp_path, 15)
    first, second = (cli("submit", run, "--to", tmp_path / "out", "--name", "模型 1") for _ in "12")
    (file,) = (tmp_path / "out").iterdir()
    assert (first.exit_code, first.stdout, second.stdout) == (0, f"{file}\n", f"{file}\n")
    record = json.loads(file.read_text())
    assert (record["format"], record["name"], len(record["replies"])) == (1, "模型 1", 40)
    assert record["scores"] == {"AVH": 75, "ASQA": 75}


def test_labels_paths_keys_and_errors_stay_behind(tmp_path, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-VERY-SECRET")
    data = references(tmp_path / "my data", 3, label="HIDDEN-LABEL")
    extra = tmp_path / "model.toml"
    model_file(extra, f"openai:{tmp_path}/tuned", retries=0)
    extra.write_text(
        extra.read_text() + '\n[extra]\nuser = "sk-VERY-SECRET"\nsession_cookie = "OTHER"'
    )
    refusal = web.Response(status=400, text=f"cannot open {tmp_path}")
    server.answer = lambda body: refusal if "Question 2" in text_of(body) else "<think>x</think>no"
    avdialog.run("avi", extra, tmp_path / "run", data=data, tasks="ASQA")
    done = cli("submit", tmp_path / "run", "--to", tmp_path / "out")
    assert (done.exit_code, "incomplete" in done.stderr) == (1, True)
    text = next((tmp_path / "out").iterdir()).read_text()
    for private in ("HIDDEN", "SECRET", "OTHER", tmp_path.name, "my data", "127.0.0.1", "Question"):
        assert private not in text
    assert (json.loads(text)["name"], len(json.loads(text)["replies"])) == ("openai:tuned", 2)


def on_a_board(file, data, tmp_path):
    return open_board(tmp_path / "results", [data]).submit(file).scores["ASQA"].value


def test_a_reply_past_a_million_characters_scores_on_a_board_as_it_does_here(tmp_path, server):
    data, long = references(tmp_path / "data", 2), "Hm" + "m" * 1_000_000 + "\nFinal answer: "
    server.answer = lambda body: f"{long}yes" if "Question 0" in text_of(body) else "no"
    report = avdialog.run("avi", "openai:m", tmp_path / "run", data=data, tasks="ASQA")
    file = submitted(tmp_path / "run", tmp_path / "out")
    assert on_a_board(file, data, tmp_path) == report["tasks"]["ASQA"]["score"] == 50


@pytest.mark.parametrize("rules", ["strict", "official"])
@pytest.mark.parametrize("saved", [False, True])
def test_thinking_is_sent_only_where_the_rules_score_it(tmp_path, server, saved, rules):
    data, reply = references(tmp_path / "data", 1), "<think>HIDDEN, no</think>yes"
    options = {"tasks": "ASQA", "rules": rules}
    if saved:
        predictions = write_predictions(tmp_path / "said", ASQA=[reply])
        report = avdialog.score("avi", data, predictions, out=tmp_path / "run", **options)
    else:
        server.answer = lambda body: reply
        report = avdialog.run("avi", "openai:m", tmp_path / "run", data=data, **options)
    file = submitted(tmp_path / "run", tmp_path / "out")
    assert ("HIDDEN" in file.read_text()) == (saved and rules == "official")
    assert on_a_board(file, data, tmp_path) == report["tasks"]["ASQA"]["score"]


@pytest.mark.parametrize("audio", [False, True])
def test_reasons_and_the_users_speech_stay_behind(tmp_path, server, audio):
    cast, data = Cast(server, tmp_path), write_items(tmp_path / "data", [dialogue(0, 2)])
    options = {"data": data, "judge": "openai:judge", "settings": cast.settings}
    avdialog.run("multi", cast.speaker, tmp_path / "run", **options)
    file = submitted(tmp_path / "run", tmp_path / "out", audio=audio)
    if audio:
        with zipfile.ZipFile(file) as archive:
            text, *sounds = map(archive.read, archive.namelist())
        assert sounds == [tone(330)] * 2
    else:
        text = file.read_bytes()
    assert [
        each for each in (b'"So."', b'"reasons"', b"user_audio", b"SECRET") if each in text
    ] == []
    assert set(json.loads(text)["verdicts"]["text"][0]["output"]["cases"]["whole"]) == {"scores"}


def test_half_a_surrogate_pair_does_not_stop_a_submission(tmp_path, server):
    server.answer = lambda body: web.json_response(completion("yes \ud83d"))
    avdialog.run("avi", "openai:m", tmp_path / "run", data=references(tmp_path / "data", 1))
    assert '"yes ?"' in submitted(tmp_path / "run", tmp_path / "out").read_text()


@pytest.mark.parametrize(
    ("setting", "kept"),
    [
        ("/home/ann/prompts.toml", "prompts.toml"),
        ("~/my models/tuned/", "tuned"),
        ("hf:C:\\Users\\ann\\tuned", "hf:tuned"),
        ("hf:/data/ann/whisper#1a2b", "hf:whisper#1a2b"),
        ("prosody_preset:piper:./voices/ann.onnx", "prosody_preset:piper:ann.onnx"),
        ("https://ann:pw@inside.example/v1?key=1", "https:v1"),
        ("openai:meta-llama/Llama-4", "openai:meta-llama/Llama-4"),
    ],
)
def test_a_setting_loses_its_folders(setting, kept):
    assert scrubbed(setting) == kept


def test_mistakes_are_named(tmp_path):
    run = scored_run(references(tmp_path / "data"), tmp_path, 1)
    for words, cause in [
        ([run], "nowhere to submit"),
        ([tmp_path / "data", "--to", tmp_path / "out"], "is not a run"),
        ([run, "--to", run / "manifest.json"], "is a file"),
        ([run, "--to", tmp_path / "out", "--name", "a\nb"], "control characters"),
    ]:
        done = cli("submit", *words)
        assert (done.exit_code, cause in done.stderr) == (2, True), done.stderr


_TRICKY = st.text('[]{}",\\a')


@given(st.recursive(_TRICKY, lambda each: st.lists(each) | st.dictionaries(_TRICKY, each)))
def test_depth_is_found_without_parsing(value):
    def depth(value):
        inner = value.values() if isinstance(value, dict) else value
        return 0 if isinstance(value, str) else 1 + max(map(depth, inner), default=0)

    assert measure_json(json.dumps(value).encode(), JsonSize(999, 99_999)).depth == depth(value)

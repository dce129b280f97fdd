"""What a card says that the model was given, against what a server received."""

import json

import pytest
from aiohttp import web

import avdialog
from avdialog.base.cache import ResponseCache
from avdialog.reports.export import write_page
from support.commands import model_file
from support.dialogues import LIGHT, Cast, counted, dialogue, turn_of, words_in, write_items
from support.levels import YES_NO, jpeg, row, write_levels
from support.pages import rows_of
from support.streams import beeps, layout, play
from support.turns_on_film import film, turn_row
from support.voice_agent import agent_file, hear_any_sound, stage_server

SOUNDS = {"audio_list": ["./a.wav", "./b.wav"], "image_list": ["./a.jpg"]}
NOT_TAKEN = "the model does not take that kind of input."


def cards(run):
    return rows_of(write_page({str(run): avdialog.report(run).result}, run.parent / "page.html"))


@pytest.fixture
def stages():
    with stage_server() as server:
        yield server


def test_a_cascades_transcripts_and_captions_survive_the_cache_or_are_said_to_be_absent(
    tmp_path, stages, monkeypatch
):
    levels = write_levels(tmp_path / "levels", AVH=[row("yes", options=YES_NO, **SOUNDS)])
    stages.hear = lambda number: "Thank you for watching."
    stages.answer = lambda number: counted("A red wall." if number == 1 else "yes")
    model = agent_file(tmp_path, stages, see={}, listen=None, speak=None)

    def card(out):
        avdialog.run("avi", model, tmp_path / out, data=levels, cache=True)
        return cards(tmp_path / out)["AVH/0"]

    first = card("first")
    assert first["perceived"] == [
        ["Transcript of recording 0", "Thank you for watching."],
        ["Transcript of recording 1", "Thank you for watching."],
        ["Caption of the image", "A red wall."],
    ]
    assert all(text in str(stages.asked[-1]) for _, text in first["perceived"])
    assert [line.split()[:3] for line in first["given"]] == [
        ["Only", "a", "caption"],
        ["Only", "a", "speech"],
    ]
    assert (card("cached")["perceived"], len(stages.asked)) == (first["perceived"], 2)

    def as_an_earlier_version_wrote_it(cache, key, get=ResponseCache.get):
        entry = get(cache, key)
        return entry and {name: value for name, value in entry.items() if name != "perceived"}

    monkeypatch.setattr(ResponseCache, "get", as_an_earlier_version_wrote_it)
    assert card("earlier")["perceived"] == [["Transcript", None], ["Caption", None]]
    assert len(stages.asked) == 2


@pytest.mark.parametrize(
    ("settings", "drop", "said", "sent"),
    [
        ({}, None, ["The image.", "The sound."], [True, True]),
        ({}, "audio", ["The image.", "No sound: --drop audio took that away."], [True, False]),
        ({}, "video", ["Not the image: --drop video took that away.", "The sound."], [False, True]),
        (
            {"takes": ["image"], "max_side": 16},
            None,
            ["The image, at most 16 pixels a side.", f"No sound: {NOT_TAKEN}"],
            [True, False],
        ),
    ],
)
def test_what_drop_and_takes_took_away(tmp_path, server, settings, drop, said, sent):
    levels = write_levels(tmp_path / "levels", AVH=[row("yes", options=YES_NO, **SOUNDS)])
    server.answer = counted("yes")
    model = model_file(tmp_path / "m.toml", **settings)
    avdialog.run("avi", model, tmp_path / "run", data=levels, drop=drop)
    assert cards(tmp_path / "run")["AVH/0"]["given"] == said
    assert [part in str(server.bodies[0]) for part in ("image_url", "input_audio")] == sent


def test_a_baseline_and_saved_replies_claim_no_input(tmp_path):
    (tmp_path / "a.jpg").write_bytes(jpeg())
    asked = {"question": "Which?", "choices": ["a", "b"], "answer": "a", "image": "a.jpg"}
    (tmp_path / "q.jsonl").write_text(json.dumps(asked))
    (tmp_path / "said.jsonl").write_text('{"id": "0", "reply": "A"}')
    avdialog.run("qa", "baseline:random", tmp_path / "blind", data=tmp_path / "q.jsonl")
    avdialog.score("qa", tmp_path / "q.jsonl", tmp_path / "said.jsonl", out=tmp_path / "saved")
    (blind,), (saved,) = (cards(tmp_path / name).values() for name in ("blind", "saved"))
    assert [line.partition(":")[0] for line in blind["given"] + saved["given"]] == [
        "Nothing",
        "Not known",
    ]


@pytest.mark.slow
def test_a_transcript_fed_turn_has_frames_and_no_sound(tmp_path, server):
    film(tmp_path / "data" / "talk.mp4", 3)
    data = write_items(tmp_path / "data", [turn_row(0)])
    server.answer = counted("Red.")
    model = model_file(tmp_path / "m.toml", frames=2)
    settings = {"input": "transcript", "recogniser": "none"}
    avdialog.run("partner", model, tmp_path / "run", data=data, settings=settings)
    found = cards(tmp_path / "run")
    assert found["next_turn/t0"]["given"] == [
        "The video's picture, as 2 frames whatever its length.",
        "No sound: with input=transcript, the prompt has the words in its place.",
    ]
    assert "input_audio" not in str(server.bodies[0])
    assert "no model was asked" in found["next_turn/t0 human"]["given"][0]


def test_each_turn_of_a_dialogue_has_the_transcript_that_was_answered(tmp_path, stages):
    script = [{"text": f"Line {n}.", "audio": f"{n}.wav"} for n in (1, 2)]
    data = write_items(tmp_path / "data", [dialogue(0, script=script, speech="recorded")])
    for number in (1, 2):
        beeps(data / f"{number}.wav", [(0, 0.2 * number)], 0.5)
    model = agent_file(tmp_path, stages, listen=None, speak=None)
    for out in ("run", "cached"):
        avdialog.run("multi", model, tmp_path / out, data=data, settings=LIGHT, cache=True)
        (card,) = cards(tmp_path / out).values()
        assert [turn["transcript"] for turn in card["turns"]] == ["Question 1.", "Question 2."]
    assert stages.asked[-1][1::2] == ["Question 1.", "Question 2."]


def test_a_simulated_users_dialogue_that_fails_keeps_its_turns(tmp_path, server):
    cast, data = Cast(server, tmp_path), write_items(tmp_path / "data", [dialogue(0)])
    cast.model = lambda body: "Go on." if turn_of(body) < 3 else web.Response(status=400)
    settings = {**LIGHT, "input": "transcript"}
    avdialog.run(
        "multi", "openai:model", tmp_path / "run", data=data, user="openai:user", settings=settings
    )
    (card,) = cards(tmp_path / "run").values()
    assert [turn.get("reply") for turn in card["turns"]] == ["Go on.", "Go on.", None]
    assert [turn["user"] for turn in card["turns"]] == words_in(cast.asked("model")[-1]).split(
        "\n"
    )[-5::2]
    assert "input=transcript" in card["given"][0]


@pytest.mark.parametrize(
    ("listen", "heard"),
    [
        ({}, [["Transcript", "Question 1."]]),
        (None, [["Transcript at 1 s", "Question 1."], ["Transcript at 3 s", "Question 3."]]),
    ],
)
def test_a_streams_transcripts_are_shown_as_they_change(
    tmp_path, stages, monkeypatch, listen, heard
):
    hear_any_sound(monkeypatch)
    stages.hear = lambda number: f"Question {1 if number < 3 else 3}."
    layout(tmp_path, 1, 3, audio=beeps(tmp_path / "a.wav", [(0.2, 1.2)], 3))
    more = {} if listen is not None else {"speak": None}
    play(
        tmp_path, agent_file(tmp_path, stages, listen=listen, **more), settings={"clock": "virtual"}
    )
    (card,) = cards(tmp_path / "run").values()
    assert card["perceived"] == heard
    assert card["given"][0].startswith("Every 1 s" if listen is None else "The instruction")

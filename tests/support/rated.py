"""Judged runs of MULTI-Bench dialogues whose replies and verdicts a test chooses."""

import json
import re

import avdialog
from support.levels import wav
from support.server import text_of

QUICK = {"recogniser": "none", "mos": "none"}
TEXT = ("noticing", "cause", "support", "consistency")


def judge_by(score):
    """A mock judge's answer. `score` gets the request's text and a criterion."""

    def answer(body):
        text = text_of(body)
        names = re.findall(r'"(\w+)": \{"reason": "\.\.\."', text)
        return json.dumps({n: {"reason": "Judge's own.", "score": score(text, n)} for n in names})

    return answer


def make_run(folder, dialogues, judge=None, *, spoken=False, languages=None, **settings):
    """`dialogues` has each item's replies. The ids are 000, 001 and so on."""
    data = folder.with_name(f"{folder.name}-data")
    data.mkdir()
    (data / "voice.wav").write_bytes(wav())
    sound = {"user_audio": "voice.wav", "reply_audio": "voice.wav"} if spoken else {}
    profile = {"scenario": "Lost a job.", "goal": "Be heard.", "character": "Shy."}
    items, replies = [], []
    for number, said in enumerate(dialogues):
        head = {"id": f"{number:03}", "task": "dialogue"}
        script = [f"Line {turn} of talk {number}." for turn, _ in enumerate(said, 1)]
        lang = languages[number] if languages else "en"
        items.append({**head, "lang": lang, "topic": "daily", "profile": profile, "script": script})
        replies.append({**head, "turns": [{"reply": text, **sound} for text in said]})
    predictions = data / f"{folder.name}.jsonl"
    for path, rows in ((data / "items.jsonl", items), (predictions, replies)):
        path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    avdialog.score("multi", data, predictions, judge=judge, out=folder, settings=QUICK | settings)
    return folder

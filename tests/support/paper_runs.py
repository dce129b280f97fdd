"""Runs of scripted models for a paper's tables, and readers of those tables."""

import csv
import html
import json
import re
import zlib

from markdown_it import MarkdownIt

import avdialog
from avdialog.reports.export import write_table
from avdialog.reports.report import results_of
from support.cases import ROOT
from support.commands import model_file
from support.dialogues import (
    LIGHT,
    LINES,
    Cast,
    criteria_in,
    dialogue,
    spoken,
    tone,
    words_in,
    write_items,
)
from support.levels import GOLDEN
from support.turns_on_film import film, turn_row

DIVE = ROOT / "tests" / "data" / "dive"
#: Each model's usual rating, which its replies state and the judge reads back.
SKILLS = {"Aria": 4, "Basso": 3, "Canto": 2}


def noise(text, size):
    return zlib.crc32(text.encode()) % size


class SkilledCast(Cast):
    """Models that answer a question rightly, and are rated, by their skill."""

    def _part(self, body):
        return "model" if body["model"] in SKILLS else super()._part(body)

    def model(self, body):
        skill, words = SKILLS[body["model"]], words_in(body)
        right = noise(f"{skill}{words}", 5) < skill
        if "Question" in words:
            return spoken("sad" if right else "happy")
        text = f"It is red. {'Miso' if right else 'Luna'}, skill {skill}."
        return spoken(f"{text} Take {noise(json.dumps(body), 999)}.", tone(100 * skill))

    def judge(self, body):
        words = words_in(body)
        stated = re.search(r"skill (\d)", words)
        level = 4 if "REAL TURN" in words else int(stated[1]) if stated else 3
        lift = 1 if "REAL TURN" in words else 0
        scores = {n: level + max(lift, noise(n + json.dumps(body), 2)) for n in criteria_in(body)}
        return json.dumps({n: {"reason": "So.", "score": score} for n, score in scores.items()})


def model(folder, name, **settings):
    return model_file(folder / f"{name}.toml", f"openai:{name}", name=name, frames=2, **settings)


def cascade(folder, name):
    path = folder / f"{name}-cascade.toml"
    stages = f'[answer]\nmodel = "openai:{name}"\nframes = 2\n[speak]\nmodel = "openai:tts"\n'
    path.write_text(f'model = "cascade"\nname = "{name} with TTS"\n{stages}')
    return path


def avi_runs(folder, data=GOLDEN / "levels", predictions=GOLDEN / "predictions", **options):
    return {
        name: avdialog.score("avi", data, predictions / name, out=folder / name, **options)
        for name in ("clean", "messy", "perfect")
    }


def dive_runs(folder, names=("jittery", "chatter", "silent"), **options):
    files = {name: DIVE / "predictions" / f"{name}.jsonl" for name in names}
    return {n: avdialog.score("dive", DIVE, f, out=folder / n, **options) for n, f in files.items()}


def multi_data(folder, size, tasks=("emotion_recognition", "style_inference")):
    probe = {"turn": 2, "distance": 1, "accept": ["Miso"], "reject": ["Luna"]}
    rows = []
    for n in range(size):
        lang, topic = ("en", "zh")[n % 2], ("daily", "emotional")[n // 2 % 2]
        ask = {"id": n, "lang": lang, "audio": "q.wav", "options": ["sad", "happy"]}
        rows += [ask | {"task": t, "question": f"Question {t} {n}", "answer": "sad"} for t in tasks]
        script = [LINES[n % 10], f"Who is number {n}?"]
        rows.append(dialogue(n, lang=lang, topic=topic, script=script))
        rows.append({"id": n, "task": "memory", "lang": lang, "script": script, "probe": probe})
    (write_items(folder, rows) / "q.wav").write_bytes(tone())
    return folder


def multi_run(folder, name, data, out=None, judge="openai:reader", **options):
    settings = {**LIGHT, "voice": "openai:tts", "acoustic_judge": "openai:listener"}
    file, out = model(folder, name, voice="alloy"), folder / (out or name)
    return avdialog.run("multi", file, out, data=data, judge=judge, settings=settings, **options)


def partner_data(folder, size, early=0, **fields):
    film(folder / "talk.mp4", 3)
    (folder / "real.wav").write_bytes(tone(700))
    fields |= {"iq_tags": ["recognition", "comprehension", "reasoning"]}
    fields |= {"reference": {"text": "REAL TURN, red.", "audio": "real.wav"}}
    rows = [turn_row(n, **fields) for n in range(size)]
    first = {"task": "early_evidence", "evidence": [{"fact": "SECRET FACT", "time_s": 0.1}]}
    return write_items(folder, [*rows, *(row | first for row in rows[:early])])


def partner_run(file, data, out=None, cliff=False, judge="openai:judge", **options):
    settings = {"recogniser": "none", "cliff": cliff}
    out = file.parent / (out or file.stem)
    return avdialog.run("partner", file, out, data=data, judge=judge, settings=settings, **options)


def write(reports, path):
    return write_table(results_of(reports), path, layout="paper")


class Rendered(dict):
    """A Markdown table as a browser shows it: cells by row, then by heading. Bold is in **."""

    def __init__(self, page):
        header, *rows = (
            [as_text(cell) for cell in re.findall(r"<t[hd](?: [^>]*)?>(.*?)</t[hd]>", row)]
            for row in page.split("<tr>")[1:]
        )
        super().__init__({row[0]: dict(zip(header[1:], row[1:], strict=True)) for row in rows})
        assert len(self) == len(rows)
        self.headings = header[1:]
        self.notes = "\n".join(map(as_text, re.findall("<li>(.*)</li>", page)))

    def bold(self, heading):
        return [label for label, row in self.items() if row[heading].startswith("**")]

    def value(self, label, heading):
        return self[label][heading].split()[0].strip("*")


def as_text(markup):
    text = re.sub("</?(em|code)>", "", re.sub("</?strong>", "**", markup))
    assert "<" not in text
    return html.unescape(text)


def rendered(path):
    """The file's tables by their titles."""
    page = MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(path.read_text())
    parts = (part.partition("</h3>") for part in page.split("<h3>")[1:])
    return {as_text(title): Rendered(rest) for title, _, rest in parts}


def csv_rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))

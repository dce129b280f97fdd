"""Videos to be mined, stand-ins for stages 2 and 3, and an LLM that goes by what it is sent."""

import io
import json
import os
import re
import sys
import time
from base64 import b64decode
from pathlib import Path

import numpy as np
from PIL import Image

from avdialog.media.wav import parse_wav
from support.dialogues import sounds_in
from support.media import H264, babble, ffmpeg
from support.server import text_of

ASK, RED = "What color is my cup?", "Your cup is bright red."
TALK = ("Good morning to you.", "Good morning, my friend.", ASK, RED)
#: Of the stand-in's turns: one starts every second, and lasts this long.
TURN = 0.6
SUBTITLES = "drawbox=x=0:y=ih*0.8:w=iw:h=ih*0.2:color=white:t=fill"
#: The stand-ins' videos are short.
SHORT = {"min_duration_s": 2}


def film(path, sound, colour="red", filters="null"):
    """One colour for as long as the sound lasts."""
    path.parent.mkdir(parents=True, exist_ok=True)
    picture = f"color={colour}:s=96x64:r=10:d={sound.duration}"
    ffmpeg(f'-f lavfi -i {picture} -i - -vf "{filters}" {H264} -c:a aac', path, stdin=sound.wav())
    return path


def talk(path, seed, lines=TALK, colour="red", filters="null"):
    """A video in which the stand-ins hear `lines`."""
    film(path, babble(seed, len(lines)), colour, filters)
    path.with_suffix(".lines").write_text(json.dumps(lines))
    return path


class Listener:
    """Notes each video in the file that MINED_LOG names, and hangs at the one in MINED_HANG."""

    def __init__(self, settings):
        pass

    def listen(self, file, progress, *more):
        if log := os.environ.get("MINED_LOG"):
            with Path(log).open("a") as noted:
                noted.write(f"{os.environ.get('RANK', 0)} {file.name}\n")
        while file.name == os.environ.get("MINED_HANG"):
            time.sleep(0.05)
            progress(0.5)
        script = file.source.with_suffix(".lines")
        lines = json.loads(script.read_text()) if script.exists() else TALK
        words = [{"start": n + 0.2, "end": n + 0.2 + TURN, "text": t} for n, t in enumerate(lines)]
        return {"lang": "en", "duration": len(lines), "speech": [], "words": words}

    def facts(self):
        return {"recogniser": "stand-in"}


class Diariser(Listener):
    def turns(self, file, heard, rttm, progress):
        turns = [{"speaker": "AB"[n % 2], **word} for n, word in enumerate(heard["words"])]
        return {"conversations": [{"turns": turns, "doubts": []}], "segments": []}


def stand_in(setter=setattr):
    from avdialog.mining import diarize, transcribe

    setter(transcribe, "VideoTranscriber", Listener)
    setter(diarize, "Diariser", Diariser)


def command_with_stand_ins(*arguments):
    tests = str(Path(__file__).parents[1])
    code = (
        f"import sys; sys.path.insert(0, {tests!r}); from support.mined import stand_in; "
        "from avdialog.cli import main; stand_in(); main(distributed=True)"
    )
    return [sys.executable, "-c", code, *map(str, arguments)]


def frames_in(body):
    parts = (p for m in body["messages"] if isinstance(m["content"], list) for p in m["content"])
    urls = (part["image_url"]["url"] for part in parts if part["type"] == "image_url")
    return [np.asarray(Image.open(io.BytesIO(b64decode(u.partition(",")[2]))), int) for u in urls]


def heard_in(body):
    return [parse_wav(b64decode(sound)).decode() for sound in sounds_in(body)]


def kind_of(body):
    """What a request is for, by the last field of the form that it asks for."""
    return list(body["response_format"]["json_schema"]["schema"]["properties"])[-1]


def holds(sound, piece):
    """Whether the recording `piece` is played in `sound`."""
    from scipy.signal import correlate

    x, y = (each.mono().resampled(4000).samples[0] for each in (sound, piece))
    return len(x) >= len(y) and correlate(x, y, "valid").max() > 0.7 * float(y @ y)


class Llm:
    """It sees the frames' colour, and hears the colour only in the recording `giveaway`."""

    def __init__(self, giveaway=None):
        self.giveaway = giveaway

    def __call__(self, body):
        return json.dumps(getattr(self, kind_of(body))(body, text_of(body)))

    def targets(self, body, text):
        turns = [(int(n), json.loads(t)) for n, t in re.findall(r"^(\d+)\. [AB]: (.*)", text, re.M)]
        words = " ".join(said for _, said in turns).lower()
        signs = {"discount": "advert", "poison": "unsafe", "la la": "not_dialogue"}
        verdict = next((v for s, v in {**signs, "zxq": "incoherent"}.items() if s in words), None)
        asked = [n + 1 for n, said in turns[1:-1] if re.search("colou?r", said, re.I)]
        return {"reason": "By its words.", "verdict": verdict or "dialogue", "targets": asked}

    def reply(self, body, text):
        told = self.giveaway and any(holds(sound, self.giveaway) for sound in heard_in(body))
        seen = any(frame[5, 5, 0] - frame[5, 5, 2] > 150 for frame in frames_in(body))
        return {"reply": "That one is red." if told or seen or "red" in text else "I cannot tell."}

    def facts(self, body, text):
        real, attempt = re.search(r"real next turn: (.*)\s+The attempt: (.*)", text).groups()
        return {
            "facts": {"reason": "Colour.", "score": 5 if "red" in real and "red" in attempt else 1}
        }

    def writing(self, body, text):
        bars = {
            round(frame[-3, 5].mean() / 85) for frame in frames_in(body) if frame[-3, 5, 1] > 150
        }
        return {"writing": RED if 3 in bars else "Ta tasse est rouge." if bars else "..."}

    def shows_reply(self, body, text):
        return {"reason": "Translated.", "shows_reply": "rouge" in text}

    def evidence(self, body, text):
        return {"iq_tags": ["recognition"], "evidence": [{"fact": "The cup is red.", "time_s": 1}]}

    def persona(self, body, text):
        return {"persona": "A cheerful friend."}


def counts(funnel):
    """Each row as (in, kept, dropped), once it is seen to add up."""
    rows = funnel["stages"]
    for row, after in zip(rows, [*rows[1:], None], strict=True):
        lost = sum(row["dropped"].values()) + row["error"] + row["pending"]
        assert row["in"] == row["kept"] + lost
        assert after is None or row["gives"] == after["in"]
        assert after is None or after["unit"] != row["unit"] or row["kept"] == after["in"]
    return {f"{r['stage']} {r['unit']}": (r["in"], r["kept"], r["dropped"]) for r in rows}


def drops(folder):
    from avdialog.base.tables import read_table

    rows = read_table(folder / "mining" / "drops.csv", ["file", "reason", "detail"])
    return {row["file"]: row["reason"] for row in rows}

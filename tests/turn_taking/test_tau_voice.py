"""The shared event logic, on tau-voice's timelines of speech flags."""

import json
from collections import defaultdict
from itertools import groupby
from statistics import fmean
from typing import NamedTuple

import pytest

from avdialog.scoring import turns
from support.cases import CASES, needs_cases

TICK = 200
KINDS = ("backchannel", "vocal_tic", "non_directed")


class Segment(NamedTuple):
    start: int
    end: int
    kind: object


def segments(values):
    """The runs of equal values, but for those that are false."""
    at = 0
    for value, run in groupby(values):
        start, at = at, at + TICK * len(list(run))
        if value:
            yield Segment(start, at, value)


def effects(chunk):
    inserts = (
        (chunk.get(name) or {}).get("speech_insert")
        for name in ("source_effects", "speech_effects")
    )
    return {
        "vocal_tic" if each["type"] == "vocal_tic" else "non_directed" for each in inserts if each
    }


def sides(ticks):
    """The agent's speech, the user's by kind, and the user's sounds outside any turn."""
    user, agent = ([tick[f"{side}_chunk"] or {} for tick in ticks] for side in ("user", "agent"))
    if user[-1].get("contains_speech") and not user[-2].get("contains_speech"):
        user, agent = user[:-1], agent[:-1]  # the signal to hang up

    def kind(span):
        chunks = user[span.start // TICK : span.end // TICK]
        found = {(chunks[0].get("turn_taking_action") or {}).get("action")}.union(
            *map(effects, chunks)
        )
        return next((name for name in KINDS if name in found), "turn")

    spoken = [s._replace(kind=kind(s)) for s in segments(c.get("contains_speech") for c in user)]
    stray = [
        span
        for name in KINDS
        for span in segments(
            not c.get("contains_speech") and name in effects(c) and name for c in user
        )
    ]
    return list(segments(chunk.get("contains_speech") for chunk in agent)), spoken, stray


def panel(calls):
    seen, talk_overs = defaultdict(list), 0
    for ticks in calls:
        speech, user, stray = sides(ticks)
        talk_overs += turns.talk_overs(speech, user)
        asked = [
            s
            for s in user
            if s.kind != "backchannel" and turns.yield_latency(speech, s.end) is None
        ]
        for turn, following in zip(asked, [*asked[1:], None], strict=True):
            latency = turns.response_latency(speech, turn.end)
            is_answered = latency is not None and (
                not following or turn.end + latency <= following.start
            )
            seen["response"] += [is_answered] * (is_answered or following is not None)
            seen["response_latency"] += [latency] * is_answered
        for sound in user:
            latency = turns.yield_latency(speech, sound.start)
            if sound.kind == "turn" and latency is not None:
                seen["yield"].append(turns.yields(speech, sound.start))
                seen["yield_latency"] += [latency] * seen["yield"][-1]
            elif sound.kind in KINDS[1:] or (sound.kind == "backchannel" and latency is not None):
                # Its window runs from the sound's start, and ours from its end.
                seen[sound.kind].append(
                    turns.ignores(speech, sound, sound.start + turns.TALK_ON_MS)
                )
        for sound in stray:
            ignored = turns.ignores(speech, sound, sound.start + turns.TALK_ON_MS + 1)
            # It records no event for such a sound if the agent talks through it.
            if not ignored or turns.yield_latency(speech, sound.start) is None:
                seen[sound.kind].append(ignored)
    return {
        **{
            f"{name}_latency_mean": fmean(seen[f"{name}_latency"]) / 1000
            for name in ("response", "yield")
        },
        **{f"{name}_rate": fmean(seen[name]) for name in ("response", "yield")},
        "agent_interruption_rate": talk_overs / len(seen["response"]),
        **{f"selectivity_{name}": fmean(seen[name]) for name in KINDS},
    }, {
        "n_simulations": len(calls),
        **{f"{name}_total": len(seen[name]) for name in ("response", "yield", *KINDS)},
        "agent_interrupts_count": talk_overs,
    }


@needs_cases
def test_three_real_calls_give_the_published_figures():
    folder = CASES / "outside" / "tau-voice"
    expected = json.loads((folder / "expected_metrics.json").read_text())
    rates, counts = panel(
        [json.loads(p.read_text())["ticks"] for p in folder.glob("simulations/*")]
    )
    assert counts == expected.pop("counts")
    assert rates == pytest.approx(expected)


def test_a_made_up_call():
    user = "uuu.........uuuuu.......b......t.....................n............uuuu...uu..."
    agent = "......aaaaaaaa.....aaaaaaaaaaaaaa.......................aa..........a........."

    def chunk(letter):
        insert = {"t": "vocal_tic", "n": "non_directed_phrase"}.get(letter)
        return {
            "contains_speech": letter in "ub",
            "turn_taking_action": {"action": "backchannel" if letter == "b" else "speak"},
            "speech_effects": insert and {"speech_insert": {"type": insert}},
        }

    ticks = [
        {"user_chunk": chunk(u), "agent_chunk": {"contains_speech": a == "a"}}
        for u, a in zip(user, agent, strict=True)
    ]
    rates, counts = panel([ticks])
    assert list(counts.values()) == [1, 3, 1, 1, 1, 1, 1]
    assert list(rates.values()) == pytest.approx([0.5, 0.4, 2 / 3, 1, 1 / 3, 1, 0, 0])

"""Emotion recognition, where the words tell the feeling and the voice is flat."""

from avdialog.benchmarks.multi.suite.group import Group, Script
from avdialog.benchmarks.multi.suite.texts import feelings, said

_EMOTIONS = tuple(feelings.NAMES)


def make(group: Group, lang: str) -> list[Script]:
    """Generate an emotion recognition item, whose words tell the feeling in a flat voice."""
    emotion = group.deal("emotion", _EMOTIONS)
    options = group.dice("options").shuffled(other for other in _EMOTIONS if other != emotion)
    options.insert(group.deal("place", range(len(_EMOTIONS))), emotion)
    sentence = _emotion_sentence(group, emotion, lang)
    fields = {
        "context": "",
        "question": said(group.dice("question").pick(feelings.QUESTIONS), lang),
        "options": [said(feelings.NAMES[option], lang) for option in options],
        "shuffle": False,
        "answer": [said(feelings.NAMES[emotion], lang)],
        "difficulty": group.kind,
        "cue": "words",
        "transcript": sentence,
    }
    return [Script(fields, sentence)]


def _emotion_sentence(group: Group, emotion: str, lang: str) -> str:
    if group.kind == "easy":
        stated = feelings.STATED[emotion]
        return said(group.deal_within(emotion, len(_EMOTIONS), "stated", stated), lang)
    # An emotion's hard items are situations and contrasts by turns.
    turn, form = divmod(group.turn // len(_EMOTIONS), 2)
    if form == _EMOTIONS.index(emotion) % 2:
        return said(group.deck("implied", emotion).deal(turn, feelings.IMPLIED[emotion]), lang)
    rival = group.deck("rival", emotion).deal(turn, [e for e in _EMOTIONS if e != emotion])
    frame = group.deck("contrast", emotion).deal(turn, feelings.CONTRASTS)
    dice = group.dice("adjectives")
    own, other = (said(dice.pick(feelings.ADJECTIVES[e]), lang) for e in (emotion, rival))
    return said(frame, lang).format(own=own, other=other)

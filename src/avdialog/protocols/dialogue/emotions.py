"""Prosody presets that give a simulated user's emotion to a voice that cannot clone."""

from typing import NamedTuple


class Prosody(NamedTuple):
    """Changes of pitch, speaking rate and level from neutral speech."""

    semitones: float
    rate: float
    gain_db: float


NEUTRAL = "neutral"
#: Ours, not the paper's. They follow arousal, and so cannot tell joy from anger as a person would.
EMOTION_PRESETS = {
    NEUTRAL: Prosody(0, 1.0, 0),
    "happy": Prosody(3, 1.1, 2),
    "excited": Prosody(4, 1.25, 4),
    "surprised": Prosody(5, 1.05, 3),
    "relieved": Prosody(-1, 0.9, -1),
    "sad": Prosody(-3, 0.8, -6),
    "tired": Prosody(-2, 0.75, -4),
    "anxious": Prosody(2, 1.25, -2),
    "fearful": Prosody(4, 1.3, -3),
    "angry": Prosody(1, 1.15, 6),
    "disgusted": Prosody(-2, 0.9, 3),
}

"""One spelling for each language and each emotion."""

from avdialog.data.labels import UNDETERMINED, language, plain
from avdialog.protocols.emotions import PRESETS

__all__ = ["UNDETERMINED", "emotion", "language", "plain"]

_SYNONYMS = {
    "neutral": "neutrality 中性 中立",
    "happy": "happiness joy joyful 开心 高兴 快乐",
    "excited": "excitement 兴奋",
    "surprised": "surprise 惊讶",
    "relieved": "relief 释然",
    "sad": "sadness 悲伤 伤心 难过",
    "tired": "tiredness fatigue 疲惫",
    "anxious": "anxiety 焦虑",
    "fearful": "fear afraid scared 害怕 恐惧",
    "angry": "anger 生气 愤怒",
    "disgusted": "disgust 厌恶",
}
_EMOTIONS = {name: name for name in PRESETS} | {
    word: name for name, words in _SYNONYMS.items() for word in words.split()
}


def emotion(written: str) -> str:
    """Return the emotion preset that `written` is a synonym of, or else `written` itself.

    >>> emotion("Fear"), emotion("wistful")
    ('fearful', 'wistful')
    """
    return _EMOTIONS.get(plain(written), written.strip())

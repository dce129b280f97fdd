"""One spelling for each language and each emotion."""

import re
import unicodedata

from avdialog.base.errors import InputError
from avdialog.protocols.emotions import PRESETS

UNDETERMINED = "und"

_LANGUAGES = {
    **dict.fromkeys(("english", "eng", "英文", "英语"), "en"),
    **dict.fromkeys(("chinese", "mandarin", "zho", "chi", "cmn", "cn", "中文", "汉语"), "zh"),
    **dict.fromkeys(("german", "deutsch", "deu", "ger"), "de"),
}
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


def plain(label: str) -> str:
    """A label without the differences of typing that would make it two.

    >>> plain(" Ｖery  happy. ")
    'very happy'
    """
    return " ".join(unicodedata.normalize("NFKC", label[:200]).lower().split()).strip(" .,;!。\"'")


def language(written: str) -> str:
    """A language's code, without its region.

    >>> language("zh-CN"), language("EN"), language("German")
    ('zh', 'en', 'de')
    """
    first = re.split(r"[-_]", plain(written))[0]
    code = _LANGUAGES.get(first, first)
    if not re.fullmatch("[a-z]{2,3}", code):
        raise InputError(
            f'"{written[:80]}" is not a language code.', "write one such as en, zh or de."
        )
    return code


def emotion(written: str) -> str:
    """The preset's name where `written` is another word for it, and otherwise `written`.

    >>> emotion("Fear"), emotion("wistful")
    ('fearful', 'wistful')
    """
    return _EMOTIONS.get(plain(written), written.strip())

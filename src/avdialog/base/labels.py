"""Normalisation of typed labels and of language tags."""

import re
import unicodedata
from functools import lru_cache

from avdialog.base.errors import InputError

UNDETERMINED = "und"

_LANGUAGES = {
    **dict.fromkeys(("english", "eng", "英文", "英语"), "en"),
    **dict.fromkeys(("chinese", "mandarin", "zho", "chi", "cmn", "cn", "中文", "汉语"), "zh"),
    **dict.fromkeys(("german", "deutsch", "deu", "ger"), "de"),
}


@lru_cache(maxsize=256)
def standard_language_code(tag: str) -> str:
    """Return the shortest current code of a tag's language, or a non-tag in lower case.

    >>> tags = "zh_TW", "cmn", "deu", "jw", "nb-NO", "und", "English"
    >>> [standard_language_code(tag) for tag in tags]
    ['zh', 'zh', 'de', 'jv', 'no', 'und', 'english']
    """
    from langcodes import Language

    try:
        code = Language.get(tag).prefer_macrolanguage().language or "und"
    except ValueError:
        return re.split("[-_]", tag.lower())[0]
    # Text in "no" is Bokmål, unless it is marked as Nynorsk.
    return "no" if code == "nb" else code


def normalise_label(label: str) -> str:
    """Normalise a label's Unicode form, case, spacing and surrounding punctuation.

    >>> normalise_label(" Ｖery  happy. ")
    'very happy'
    """
    return " ".join(unicodedata.normalize("NFKC", label[:200]).lower().split()).strip(" .,;!。\"'")


def parse_language(written: str) -> str:
    """Parse a language's name or tag into its code, without the region.

    >>> parse_language("zh-CN"), parse_language("EN"), parse_language("German")
    ('zh', 'en', 'de')
    """
    first = re.split(r"[-_]", normalise_label(written))[0]
    code = _LANGUAGES.get(first, first)
    if not re.fullmatch("[a-z]{2,3}", code):
        raise InputError(
            f'"{written[:80]}" is not a language code.', "write one such as en, zh or de."
        )
    return code

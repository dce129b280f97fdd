"""One spelling for labels that people type, languages among them."""

import re
import unicodedata

from avdialog.base.errors import InputError

UNDETERMINED = "und"

_LANGUAGES = {
    **dict.fromkeys(("english", "eng", "英文", "英语"), "en"),
    **dict.fromkeys(("chinese", "mandarin", "zho", "chi", "cmn", "cn", "中文", "汉语"), "zh"),
    **dict.fromkeys(("german", "deutsch", "deu", "ger"), "de"),
}


def plain(label: str) -> str:
    """Normalise a label's Unicode form, case, spacing and surrounding punctuation.

    >>> plain(" Ｖery  happy. ")
    'very happy'
    """
    return " ".join(unicodedata.normalize("NFKC", label[:200]).lower().split()).strip(" .,;!。\"'")


def language(written: str) -> str:
    """Parse a language's name or tag into its code, without the region.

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

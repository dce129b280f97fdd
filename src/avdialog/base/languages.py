"""Language tags, which name one language in several ways."""

import re
from functools import lru_cache


@lru_cache(maxsize=256)
def standard_code(tag: str) -> str:
    """Return the shortest current code of a tag's language, or a non-tag in lower case.

    >>> [standard_code(tag) for tag in ("zh_TW", "cmn", "deu", "jw", "nb-NO", "und", "English")]
    ['zh', 'zh', 'de', 'jv', 'no', 'und', 'english']
    """
    from langcodes import Language

    try:
        code = Language.get(tag).prefer_macrolanguage().language or "und"
    except ValueError:
        return re.split("[-_]", tag.lower())[0]
    # Text in "no" is Bokmål, unless it is marked as Nynorsk.
    return "no" if code == "nb" else code

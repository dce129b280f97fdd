"""The suite's texts. Each is an (English, Chinese) pair, and the two mean the same."""

LANGUAGES = ("en", "zh")

Text = tuple[str, str]


def in_language(text: Text, lang: str) -> str:
    """Return the version of `text` in `lang`."""
    return text[LANGUAGES.index(lang)]


def join_sentences(sentences: list[str], lang: str) -> str:
    """Join sentences, with spaces in English and none in Chinese."""
    return in_language((" ", ""), lang).join(sentences)

"""What the suite says. Every text is an (English, Chinese) pair, and the two mean the same."""

LANGUAGES = ("en", "zh")

Text = tuple[str, str]


def said(text: Text, lang: str) -> str:
    return text[LANGUAGES.index(lang)]


def joined(sentences: list[str], lang: str) -> str:
    """Chinese has no spaces between sentences."""
    return said((" ", ""), lang).join(sentences)

"""What both review pages ask of the person who uses them."""

from avdialog.base.errors import InputError

MAX_NAME = 80
OUT_OF_DATE = "This page is out of date. Reload it."


class RaterError(InputError):
    """A rater's own mistake. Unlike other errors it names no file, so the page may show it."""


def person(rater: object) -> str:
    name = " ".join(rater.split()) if isinstance(rater, str) else ""
    if not 0 < len(name) <= MAX_NAME or not name.isprintable():
        raise RaterError(f"Give your name, in up to {MAX_NAME} characters.")
    return name

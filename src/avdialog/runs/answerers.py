"""Who really answered: a server's name for its model, and whether that is the one asked for."""

import re
from typing import Annotated, Final, Literal

from pydantic import AfterValidator, BaseModel, Field

from avdialog.base.writing import digest

#: The model that writes a reply or a verdict, and a cascade's captioner.
MODEL: Final = "model"
SEE: Final = "see"
MAX_NAMES = 8
_LONGEST = 100
_MONTH, _DAY = "(0[1-9]|1[0-2])", "[0-3][0-9]"
_SNAPSHOT = re.compile(
    rf"[-_@:](20\d\d-?{_MONTH}-?{_DAY}|{_MONTH}-?{_DAY}|{_MONTH}-20\d\d|2\d{_MONTH}|0\d\d)"
)
_NEWEST = re.compile(r"[-:]latest$|@main$")
_FILE = re.compile(r"/|~|\.{1,2}/|[A-Za-z]:/")


def plain_name(name: str) -> str:
    r"""A server's text as one short line. Names that differ stay different.

    >>> plain_name("gemini-3.8-flash"), plain_name("a|b\n")
    ('gemini-3.8-flash', 'a_b~68e4cd15')
    """
    name = name.strip().replace("\\", "/")
    plain = re.sub(r"[^\w ./:@+~-]", "_", name[: _LONGEST + 1])
    if plain == name and len(name) <= _LONGEST:
        return name
    return f"{plain[: _LONGEST - 9]}~{digest(name)[:8]}"


def is_same_model(asked: str, answered: str) -> bool:
    """Whether `answered` is `asked` or a dated snapshot of it, with or without its provider.

    >>> is_same_model("openai/gpt-4o", "gpt-4o-2024-11-20"), is_same_model("gpt-4o", "gpt-4o-mini")
    (True, False)
    """
    ones, others = (_NEWEST.sub("", name.casefold()).split("/") for name in (asked, answered))
    one, other = ones.pop(), others.pop()
    providers = zip(reversed(ones), reversed(others), strict=False)
    dated = other.startswith(one) and _SNAPSHOT.fullmatch(other[len(one) :])
    return all(a == b for a, b in providers) and bool(one == other or dated)


def may_be_one_model(one: str, other: str) -> bool:
    """Whether nothing shows two answers to be of two models. An answer may name none."""
    if one == other or not (one and other):
        return True
    return is_same_model(one, other) or is_same_model(other, one)


def is_redirect(asked: str, answered: str) -> bool:
    """Whether another model of the same family answered, which no gateway's renaming explains.

    >>> is_redirect("gemini-2.5-pro", "gemini-3.8-flash"), is_redirect("my-judge", "gpt-4o")
    (True, False)
    """
    one, other = (re.findall("[a-z]+", n.casefold().split("/")[-1])[:1] for n in (asked, answered))
    return bool(one) and one == other and not may_be_one_model(asked, answered)


_Name = Annotated[str, AfterValidator(plain_name)]


class Answers(BaseModel):
    """What a server's responses showed about one model of a run."""

    asked: _Name = ""
    answered_by: list[_Name] = Field(default_factory=list, max_length=MAX_NAMES)
    #: Whether some answers name no model, as those that avdialog 0.1.0 stored.
    unnamed: bool = False
    #: The media that its token counts left no room for. "media" is a kind that was not recorded.
    ignored: list[Literal["image", "audio", "video", "media"]] = Field(
        default_factory=list, max_length=4
    )

    @property
    def others(self) -> list[str]:
        """The models that answered and are not the one asked for, each by its fullest name."""
        names = [name for name in self.answered_by if not is_same_model(self.asked, name)]
        return [n for n in names if not any(len(o) > len(n) and is_same_model(n, o) for o in names)]

    @property
    def partly(self) -> bool:
        """Whether some answers may be of the model that was asked for, beside the `others`."""
        return self.unnamed or any(is_same_model(self.asked, name) for name in self.answered_by)


def signed(answers: Answers | None, prefix: str = "") -> str:
    """What follows a judge's label in a signature, which is nothing if all was as asked.

    >>> signed(Answers(asked="j", answered_by=["/models/a:b.gguf"], ignored=["audio"]))
    ',answered_by=a_b.gguf,dropped=audio'
    """
    if answers is None:
        return ""
    # A file's folders differ between machines, and may name their user.
    names = [name.split("/")[-1] if _FILE.match(name) else name for name in answers.others]
    words = [re.sub(r"[^\w./@~-]", "_", name) for name in names]
    parts: dict[str, list[str]] = {
        "answered_by": words + ["unknown"] * (bool(words) and answers.partly),
        "dropped": list(answers.ignored),
    }
    return "".join(f",{prefix}{name}={'+'.join(some)}" for name, some in parts.items() if some)

"""Who really answered: a server's name for its model, and whether that is the one asked for."""

import re
from typing import Annotated, Final, Literal

from pydantic import AfterValidator, BaseModel, Field

from avdialog.base.writing import digest

#: Party names: the model that writes a reply or a verdict, and a cascade's captioner.
MODEL: Final = "model"
SEE: Final = "see"
MAX_NAMES = 8
_MAX_NAME_LENGTH = 100
_MONTH, _DAY = "(0[1-9]|1[0-2])", "[0-3][0-9]"
_SNAPSHOT = re.compile(
    rf"[-_@:](20\d\d-?{_MONTH}-?{_DAY}|{_MONTH}-?{_DAY}|{_MONTH}-20\d\d|2\d{_MONTH}|0\d\d)"
)
_LATEST_TAG = re.compile(r"[-:]latest$|@main$")
_FILE_PATH = re.compile(r"/|~|\.{1,2}/|[A-Za-z]:/")


def plain_name(name: str) -> str:
    r"""Reduce a server's model name to one short, safe line. Distinct names stay distinct.

    >>> plain_name("gemini-3.8-flash"), plain_name("a|b\n")
    ('gemini-3.8-flash', 'a_b~68e4cd15')
    """
    name = name.strip().replace("\\", "/")
    plain = re.sub(r"[^\w ./:@+~-]", "_", name[: _MAX_NAME_LENGTH + 1])
    if plain == name and len(name) <= _MAX_NAME_LENGTH:
        return name
    return f"{plain[: _MAX_NAME_LENGTH - 9]}~{digest(name)[:8]}"


def is_same_model(asked: str, answered: str) -> bool:
    """Return whether `answered` is `asked` or a dated snapshot of it. Providers may be absent.

    >>> is_same_model("openai/gpt-4o", "gpt-4o-2024-11-20"), is_same_model("gpt-4o", "gpt-4o-mini")
    (True, False)
    """
    ones, others = (_LATEST_TAG.sub("", name.casefold()).split("/") for name in (asked, answered))
    one, other = ones.pop(), others.pop()
    providers = zip(reversed(ones), reversed(others), strict=False)
    dated = other.startswith(one) and _SNAPSHOT.fullmatch(other[len(one) :])
    return all(a == b for a, b in providers) and bool(one == other or dated)


def may_be_one_model(one: str, other: str) -> bool:
    """Return whether two reported names may be the same model. An empty name matches any."""
    if one == other or not (one and other):
        return True
    return is_same_model(one, other) or is_same_model(other, one)


def is_redirect(asked: str, answered: str) -> bool:
    """Return whether another model of the same family answered, rather than a gateway's alias.

    >>> is_redirect("gemini-2.5-pro", "gemini-3.8-flash"), is_redirect("my-judge", "gpt-4o")
    (True, False)
    """
    one, other = (re.findall("[a-z]+", n.casefold().split("/")[-1])[:1] for n in (asked, answered))
    return bool(one) and one == other and not may_be_one_model(asked, answered)


_Name = Annotated[str, AfterValidator(plain_name)]


class Answers(BaseModel):
    """The requested name of one model in a run, and what its server's responses showed."""

    asked: _Name = ""
    answered_by: list[_Name] = Field(default_factory=list, max_length=MAX_NAMES)
    #: Whether some responses name no model, like those that avdialog 0.1.0 stored.
    unnamed: bool = False
    #: The media that the server ignored, judging by token counts. "media" is an unrecorded kind.
    ignored: list[Literal["image", "audio", "video", "media"]] = Field(
        default_factory=list, max_length=4
    )

    @property
    def others(self) -> list[str]:
        """The models that answered in place of the requested one, each by its fullest name."""
        names = [name for name in self.answered_by if not is_same_model(self.asked, name)]
        return [n for n in names if not any(len(o) > len(n) and is_same_model(n, o) for o in names)]

    @property
    def partly(self) -> bool:
        """Whether the requested model may have given some of the responses."""
        return self.unnamed or any(is_same_model(self.asked, name) for name in self.answered_by)


def signed(answers: Answers | None, prefix: str = "") -> str:
    """Return the suffix of a model's label in a signature, which is empty if all was as requested.

    >>> signed(Answers(asked="j", answered_by=["/models/a:b.gguf"], ignored=["audio"]))
    ',answered_by=a_b.gguf,dropped=audio'
    """
    if answers is None:
        return ""
    # A file's folders differ between machines, and may name their user.
    names = [name.split("/")[-1] if _FILE_PATH.match(name) else name for name in answers.others]
    words = [re.sub(r"[^\w./@~-]", "_", name) for name in names]
    if words and answers.partly:
        words.append("unknown")
    parts: dict[str, list[str]] = {"answered_by": words, "dropped": list(answers.ignored)}
    return "".join(f",{prefix}{name}={'+'.join(some)}" for name, some in parts.items() if some)

"""The errors that a user can act on."""

from collections.abc import Iterable, Mapping, Sequence
from difflib import get_close_matches
from pathlib import Path
from traceback import extract_tb
from types import MappingProxyType


class InputError(Exception):
    """Bad input or set-up. The command line prints it without a traceback."""

    def __init__(self, problem: str, fix: str | None = None) -> None:
        super().__init__(f"{problem}\nFix: {fix}" if fix else problem)
        self.problem = problem
        self.fix = fix

    def at(self, where: str) -> "InputError":
        """Return a copy of this error, prefixed with the file or row that it concerns."""
        return InputError(f"{where}: {self.problem}", self.fix)

    def __reduce__(self) -> tuple[type["InputError"], tuple[str, str | None]]:
        return type(self), (self.problem, self.fix)


class UnavailableError(InputError):
    """A package, program or model that the work needs is not on this machine."""


class ItemError(Exception):
    """A failure of one item. The message is journalled, and the run continues."""

    #: The usage that the failed attempts were billed for.
    usage: Mapping[str, float] = MappingProxyType({})


class TimedOutError(ItemError):
    """A request was abandoned, and its last retry timed out."""


class ContextLengthError(ItemError):
    """A request exceeds the model's context length, so a retry would fail too."""


class MediaError(ItemError):
    """A media file cannot be read or decoded. The message starts with the file's name."""


class WithdrawnError(MediaError):
    """An item's media may not be used any more, since a reviewer rejected the item."""


def unknown_name_error(what: str, name: str, known: Iterable[str]) -> InputError:
    """Return the error for a mistyped name, suggesting the nearest match."""
    names = {option.lower(): option for option in known}
    near = get_close_matches(name.lower(), names, n=1)
    hint = f'did you mean "{names[near[0]]}"? ' if near else ""
    return InputError(
        f'unknown {what} "{name}".', f"{hint}Use one of: {', '.join(names.values())}."
    )


def first_few(names: Sequence[str], most: int) -> str:
    """List some names for a message, and count the rest.

    >>> first_few(["a", "b"], 2), first_few(["a", "b", "c"], 1)
    ('a, b', 'a and 2 more')
    """
    more = len(names) - most
    return ", ".join(names[:most]) + (f" and {more:,} more" if more > 0 else "")


def first_line(error: BaseException) -> str:
    """Format an exception as its type and the first line of its message."""
    lines = str(error).strip().splitlines()
    return f"{type(error).__name__}: {lines[0][:300]}" if lines else type(error).__name__


def describe_user_error(error: BaseException) -> str:
    """Format an exception from the user's code, with its line number in the file that we called.

    The file's folder is left out, since these messages reach reports.
    """
    package = Path(__file__).parents[1]
    frames = [f for f in extract_tb(error.__traceback__) if package not in Path(f.filename).parents]
    # A worker thread's own frames come first.
    frames = [frame for frame in frames if Path(frame.filename).parent.name != "futures"]
    if not frames:
        return first_line(error)
    last = [frame for frame in frames if frame.filename == frames[0].filename][-1]
    return f"{first_line(error)} ({Path(last.filename).name}, line {last.lineno})"

"""The names by which `--data` opens a suite that is not built, such as `avi_open@2:seed=7`."""

import re
from dataclasses import dataclass

from avdialog.base.errors import InputError

#: Every item is generated on opening, so the size has a limit.
LARGEST_SIZE = 10_000
#: Nine digits are too few for a private seed, since a run stores this name and may be published.
_RANGES = {"seed": range(10**9), "size": range(1, LARGEST_SIZE + 1)}
_OPTION = re.compile(r"\s*(seed|size)\s*=\s*([0-9]{1,9})\s*")


@dataclass(frozen=True)
class SuiteName:
    """A suite, with its seed and its items a task where they are named.

    >>> SuiteName.parse("avi_open@2:Size=300, seed=7")
    SuiteName(suite='avi_open@2', seed=7, size=300)
    >>> print(SuiteName("avi_open", size=300), SuiteName("avi_open"))
    avi_open:size=300 avi_open
    """

    suite: str
    seed: int | None = None
    size: int | None = None

    @classmethod
    def parse(cls, name: str) -> "SuiteName":
        suite, colon, written = name.partition(":")
        options: dict[str, int] = {}
        for option in written.lower().split(",") if colon else ():
            found = _OPTION.fullmatch(option)
            if not found or found[1] in options or int(found[2]) not in _RANGES[found[1]]:
                raise InputError(
                    f'"{name}" is not a suite with one seed of up to 9 digits, or one size from 1 '
                    f"to {LARGEST_SIZE:,}.",
                    f"write {suite}:seed=7,size=300. A private seed needs `avdialog data build`.",
                )
            options[found[1]] = int(found[2])
        return cls(suite, **options)

    def __str__(self) -> str:
        options = {"seed": self.seed, "size": self.size}
        written = ",".join(f"{name}={n}" for name, n in options.items() if n is not None)
        return f"{self.suite}:{written}" if written else self.suite

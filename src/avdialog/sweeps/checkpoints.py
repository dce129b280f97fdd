"""Finding the checkpoints that a pattern names, with their steps."""

import glob
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path, PurePath

from avdialog.base.errors import InputError
from avdialog.base.readers import read_json

MAX_CHECKPOINTS = 1000
_STATE = "trainer_state.json"
# Not the start of 1k, 1.5 or 1_000.
_NUMBER = r"([0-9]{1,15})(?![^\W_]|[._,][0-9])"
_NAMED_STEP = re.compile(rf"(?i)(?:steps?|checkpoint|ckpt|iter|iteration)[-_= ]?{_NUMBER}")
_OTHER_NUMBER = re.compile(r"(?i)(seed|run|fold|trial|lr|rank|version|\bv)[-_= ]?$")
#: Figures in a name that change within one training run.
_PROGRESS = re.compile(r"(?i)((?:epoch|loss|acc|accuracy|wer|ppl)[-_= ]?)[0-9]+(?:\.[0-9]+)?")
_WILDCARD = re.compile(r"[*?[]")


@dataclass(frozen=True)
class Checkpoint:
    """A match of a pattern. A folder such as `best` is another checkpoint at each step."""

    pattern: str
    path: str
    step: int | None

    @property
    def name(self) -> str:
        """Its path, with its step if that does not say it."""
        return self.path if self.step is None or self._span else f"{self.path}@{self.step}"

    @property
    def short_name(self) -> str:
        """Its name from the pattern's first part with a wildcard on."""
        parts = PurePath(self.name).parts
        return "/".join(
            parts[_fixed_parts(self.pattern) :] if is_pattern(self.pattern) else parts[-1:]
        )

    @property
    def family(self) -> str:
        """Its path with `*` for the step, which one training run's checkpoints have in common."""
        start, end = self._span or (0, 0)
        return _PROGRESS.sub(r"\1*", self.path[:start] + "*" * bool(end) + self.path[end:])

    @property
    def is_gone(self) -> bool:
        """Whether it has been deleted, or overwritten at another step."""
        path = Path(self.path)
        return not path.exists() or _step_in_state(path) not in (None, self.step)

    @property
    def _span(self) -> tuple[int, int] | None:
        match = _step_in_name(self.path, self.pattern)
        return match.span(1) if match and int(match[1]) == self.step else None


def is_pattern(text: str) -> bool:
    """Return whether a path has wildcards. One that exists as it is written has none."""
    return bool(_WILDCARD.search(text)) and not Path(text).expanduser().exists()


def find_checkpoints(
    pattern: str, earlier: Iterable[Checkpoint], *, folders: bool
) -> list[Checkpoint]:
    """Return a pattern's matches, or only its `folders`, by training run and step.

    Those of its `earlier` matches that are gone count too.
    """
    pattern = os.path.normpath(Path(pattern).expanduser())
    found = {each.name: each for each in earlier if each.pattern == pattern and each.is_gone}
    # Path.glob takes no absolute pattern, and would match hidden drafts of checkpoints.
    paths = glob.iglob(pattern, recursive=True) if is_pattern(pattern) else [pattern]  # noqa: PTH207
    for path in map(os.path.normpath, paths):
        if Path(path).is_dir() if folders else Path(path).exists():
            step, match = _step_in_state(Path(path)), _step_in_name(path, pattern)
            each = Checkpoint(pattern, path, int(match[1]) if match and step is None else step)
            found[each.name] = each
        if len(found) > MAX_CHECKPOINTS:
            raise InputError(
                f'"{pattern}" matches over {MAX_CHECKPOINTS:,} checkpoints.', "narrow it."
            )
    return sorted(found.values(), key=lambda c: (c.step is None, c.family, c.step or 0, c.path))


def _step_in_state(folder: Path) -> int | None:
    """Return the Trainer's own count. A file that is still being written has none."""
    try:
        state = read_json(folder / _STATE)
    except InputError:
        return None
    step = state.get("global_step") if isinstance(state, dict) else None
    return step if type(step) is int and step >= 0 else None


def _step_in_name(path: str, pattern: str) -> re.Match[str] | None:
    """Find the last number that is called a step, or else one that a pattern's one `*` stands for.

    The folders that all of a pattern's matches share say nothing of any one.
    """
    shared = PurePath(path).parts[: _fixed_parts(pattern)]
    if named := list(_NAMED_STEP.finditer(path, len(str(PurePath(*shared))) if shared else 0)):
        return named[-1]
    start, star, end = pattern.partition("*")
    if not star or _OTHER_NUMBER.search(start) or start[-1:].isdecimal():
        return None
    return re.fullmatch(f"{re.escape(start)}([0-9]{{1,15}}){re.escape(end)}", path)


def _fixed_parts(pattern: str) -> int:
    return next((n for n, part in enumerate(PurePath(pattern).parts) if _WILDCARD.search(part)), 0)

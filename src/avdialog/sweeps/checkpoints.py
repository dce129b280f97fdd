"""Finding the checkpoints that a pattern names, with their steps."""

import glob
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path, PurePath

from avdialog.base.errors import InputError
from avdialog.base.readers import read_json

MAX_CHECKPOINTS = 1000
_STATE = "trainer_state.json"
_NUMBER = r"([0-9]{1,15})(?![^\W_]|\.[0-9])"
_NAMED_STEP = re.compile(rf"(?i)(?:steps?|checkpoint|ckpt|iter|iteration)[-_= ]?{_NUMBER}")
_WILDCARD = re.compile(r"[*?[]")


@dataclass(frozen=True)
class Checkpoint:
    """A match of a pattern."""

    path: str
    step: int | None
    #: Its path, with its step if that does not say it: `best` may later hold other weights.
    name: str
    #: That name from the first part with a wildcard on.
    short_name: str
    #: The path with `*` for the step, which the checkpoints of one training run have in common.
    family: str


def is_pattern(text: str) -> bool:
    """Return whether a path has wildcards. One that exists as it is written has none."""
    return bool(_WILDCARD.search(text)) and not Path(text).expanduser().exists()


def find_checkpoints(
    pattern: str, earlier: Mapping[str, int | None], *, folders: bool
) -> list[Checkpoint]:
    """Return a pattern's matches, or only its `folders`, by training run and step.

    `earlier` has the steps of earlier matches, which count though they may have been deleted.
    """
    pattern = os.path.normpath(Path(pattern).expanduser())
    steps = {path: step for path, step in earlier.items() if not Path(path).exists()}
    # Path.glob takes no absolute pattern, and would match hidden drafts of checkpoints.
    found = glob.iglob(pattern, recursive=True) if is_pattern(pattern) else [pattern]  # noqa: PTH207
    for path in map(os.path.normpath, found):
        if Path(path).is_dir() if folders else Path(path).exists():
            match = _step_in_name(path, pattern)
            state = _step_in_state(Path(path))
            steps[path] = state if state is not None else int(match[1]) if match else None
        if len(steps) > MAX_CHECKPOINTS:
            raise InputError(
                f'"{pattern}" matches over {MAX_CHECKPOINTS:,} checkpoints.', "narrow it."
            )
    parts = PurePath(pattern).parts
    fixed = next((n for n, part in enumerate(parts) if _WILDCARD.search(part)), len(parts) - 1)
    checkpoints = []
    for path, step in steps.items():
        match = _step_in_name(path, pattern)
        name = path if step is None or (match and int(match[1]) == step) else f"{path}@{step}"
        short_name = "/".join(PurePath(name).parts[fixed:])
        checkpoints.append(Checkpoint(path, step, name, short_name, _family(path, match)))
    return sorted(checkpoints, key=lambda c: (c.step is None, c.family, c.step or 0, c.path))


def _step_in_state(folder: Path) -> int | None:
    """Return the Trainer's own count. A file that is still being written has none."""
    try:
        state = read_json(folder / _STATE)
    except InputError:
        return None
    step = state.get("global_step") if isinstance(state, dict) else None
    return step if type(step) is int and step >= 0 else None


def _step_in_name(path: str, pattern: str) -> re.Match[str] | None:
    """Find a number that a pattern's one `*` stands for, or else the last that is called a step."""
    if pattern.count("*") == 1:
        start, end = map(re.escape, pattern.split("*"))
        if match := re.fullmatch(f"{start}([0-9]{{1,15}}){end}", path):
            # In checkpoint-1*, the star stands for only a part of the number.
            return re.compile("([0-9]+)").match(
                path, len(path[: match.start(1)].rstrip("0123456789"))
            )
    return next(reversed(list(_NAMED_STEP.finditer(path))), None)


def _family(path: str, match: re.Match[str] | None) -> str:
    if match:
        # What follows the step in its folder's name, such as a loss, differs between checkpoints.
        _, *below = path[match.end(1) :].split(os.sep, 1)
        return str(PurePath(f"{path[: match.start(1)]}*", *below))
    return str(PurePath(path).parent / "*")

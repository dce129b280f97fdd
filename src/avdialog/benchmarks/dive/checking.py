"""Whether an answer is right, where the reference is exact and no judge is needed."""

from collections.abc import Mapping
from typing import Any

from avdialog.scoring.answers import Checks, read_checks, read_warning


def is_right(
    text: str, checks: Mapping[str, Any], task: str = "", reference: str = "", context: str = ""
) -> bool:
    """Return whether `text` commits to a spelling of each `accept` entry, and to no `reject` one.

    In VTI and SPI the model intervenes, so it may object to a value, and in SPI it must.

    >>> checks = {"accept": [["blue"], ["left"]], "reject": ["red", "right"]}
    >>> is_right("Red goes left. Sorry, blue goes left.", checks), is_right("Blue.", checks)
    (True, False)
    """
    accept, reject = tuple(map(tuple, checks["accept"])), tuple(checks["reject"])
    wanted = Checks(accept, reject, reference, context, corrects=task == "VTI")
    if task in ("VTI", "SPI"):
        return read_warning(text, wanted, required=task == "SPI")
    return read_checks(text, wanted).right


def answers_slot(text: str, slot: Mapping[str, Any], task: str) -> bool:
    """Return whether `text` passes the checks of a slot that has them."""
    reference, context = slot.get("reference") or "", slot.get("context") or ""
    return is_right(text, slot["checks"], task, reference, context)

"""Evaluate models that see, hear and talk."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from avdialog.version import __version__

if TYPE_CHECKING:
    from avdialog.api.agreement import agreement
    from avdialog.api.building import build
    from avdialog.api.comparing import compare
    from avdialog.api.judging import judge
    from avdialog.api.metrics import metric_path
    from avdialog.api.mining import mine
    from avdialog.api.running import run
    from avdialog.api.scoring import report, score
    from avdialog.base.errors import InputError
    from avdialog.scoring.answers import parse_choices

__all__ = [
    "InputError",
    "__version__",
    "agreement",
    "build",
    "compare",
    "judge",
    "metric_path",
    "mine",
    "parse_choices",
    "report",
    "run",
    "score",
]

# Imported on first use, so that `import avdialog` and `--help` cost nothing.
_HOMES = {
    "InputError": "base.errors",
    "agreement": "api.agreement",
    "build": "api.building",
    "compare": "api.comparing",
    "judge": "api.judging",
    "metric_path": "api.metrics",
    "mine": "api.mining",
    "parse_choices": "scoring.answers",
    "report": "api.scoring",
    "run": "api.running",
    "score": "api.scoring",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'avdialog' has no attribute {name!r}")
    return getattr(import_module(f"avdialog.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__

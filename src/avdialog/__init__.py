"""Evaluate models that see, hear and talk.

The names here are public. Every module below is private, and may change in any release.
"""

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
    from avdialog.benchmarks.avi.builder import AviBuilder
    from avdialog.benchmarks.dive.builder import DiveBuilder
    from avdialog.benchmarks.multi.builder import MultiBuilder
    from avdialog.benchmarks.own import Benchmark, Question
    from avdialog.benchmarks.partner.builder import PartnerBuilder
    from avdialog.data.dataset import Source
    from avdialog.models.own import DuplexModel, TurnModel
    from avdialog.scoring.answers import parse_choices

__all__ = [
    "AviBuilder",
    "Benchmark",
    "DiveBuilder",
    "DuplexModel",
    "InputError",
    "MultiBuilder",
    "PartnerBuilder",
    "Question",
    "Source",
    "TurnModel",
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
    "AviBuilder": "benchmarks.avi.builder",
    "Benchmark": "benchmarks.own",
    "DiveBuilder": "benchmarks.dive.builder",
    "DuplexModel": "models.own",
    "InputError": "base.errors",
    "MultiBuilder": "benchmarks.multi.builder",
    "PartnerBuilder": "benchmarks.partner.builder",
    "Question": "benchmarks.own",
    "Source": "data.dataset",
    "TurnModel": "models.own",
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

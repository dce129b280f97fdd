"""Evaluate models that see, hear and talk.

The names here are public. Every module below is private, and may change in any release.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from avdialog.version import __version__

if TYPE_CHECKING:
    from avdialog.annotation.agreement import agreement
    from avdialog.base.errors import InputError
    from avdialog.benchmarks.avi.data.builder import AviBuilder
    from avdialog.benchmarks.dive.data.builder import DiveBuilder
    from avdialog.benchmarks.multi.data.builder import MultiBuilder
    from avdialog.benchmarks.own import Benchmark, Question
    from avdialog.benchmarks.partner.data.builder import PartnerBuilder
    from avdialog.catalog.build import build
    from avdialog.data.dataset import Source
    from avdialog.engine.judge import judge
    from avdialog.engine.report import compare
    from avdialog.engine.run import run
    from avdialog.engine.score import report, score
    from avdialog.metrics import metric_path
    from avdialog.mining.run import mine
    from avdialog.models.python.interface import DuplexModel, TurnModel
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
    "AviBuilder": "benchmarks.avi.data.builder",
    "Benchmark": "benchmarks.own",
    "DiveBuilder": "benchmarks.dive.data.builder",
    "DuplexModel": "models.python.interface",
    "InputError": "base.errors",
    "MultiBuilder": "benchmarks.multi.data.builder",
    "PartnerBuilder": "benchmarks.partner.data.builder",
    "Question": "benchmarks.own",
    "Source": "data.dataset",
    "TurnModel": "models.python.interface",
    "agreement": "annotation.agreement",
    "build": "catalog.build",
    "compare": "engine.report",
    "judge": "engine.judge",
    "metric_path": "metrics",
    "mine": "mining.run",
    "parse_choices": "scoring.answers",
    "report": "engine.score",
    "run": "engine.run",
    "score": "engine.score",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'avdialog' has no attribute {name!r}")
    return getattr(import_module(f"avdialog.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__

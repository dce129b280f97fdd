"""The public interface. A release may add to `data/interface.json`, and never take from it."""

import inspect
import json
import re
import subprocess
import sys

import pytest
import typer
import yaml
from pydantic import BaseModel

import avdialog
from avdialog.benchmarks.registry import benchmark_class
from avdialog.cli import app
from avdialog.cli.listing import listing
from avdialog.mining.config import merge_settings
from avdialog.models import settings as models
from avdialog.models.asr import settings as recognisers
from avdialog.models.tts import settings as voices
from support.cases import ROOT

PINNED = json.loads((ROOT / "tests" / "data" / "interface.json").read_text())
BUILDERS = ("avi", "multi", "partner", "dive")
BENCHMARKS = (*BUILDERS, "turn_taking")
_METHODS = {
    "Benchmark": ("question", "score", "aggregates"),
    "Task": ("__init__", "prompt_template", "score"),
    "DataFormat": ("rows",),
    "Assessor": ("applies_to", "measure"),
    "Judge": ("applies_to", "case"),
    "RubricJudge": ("applies_to", "case"),
    "TurnModel": ("__call__",),
    "DuplexModel": ("start",),
    "InputError": ("__init__",),
    **{f"{name.title()}Builder": ("origin", "subsets", "rows") for name in BUILDERS},
}


def shape(function):
    signature = inspect.signature(function)
    bare = [each.replace(annotation=each.empty) for each in signature.parameters.values()]
    return str(signature.replace(parameters=bare, return_annotation=signature.empty))


def python():
    for name in avdialog.__all__:
        value = getattr(avdialog, name)
        if name in _METHODS:
            yield from (f"{name}.{each}{shape(getattr(value, each))}" for each in _METHODS[name])
        elif name == "Response":
            yield from (f"{name}.{n}" for n, v in vars(value).items() if isinstance(v, property))
            yield f"{name}.verdicts"
        else:
            yield name + (shape(value) if callable(value) else "")


def commands(command=None, name="avdialog"):
    command = command or typer.main.get_command(app)
    words = (
        each.opts[0] if each.opts[0][0] == "-" else each.name.upper() for each in command.params
    )
    yield " ".join([name, *words])
    for word, inner in getattr(command, "commands", {}).items():
        yield from commands(inner, f"{name} {word}")


def settings():
    for name in BENCHMARKS:
        yield f"{name}: {' '.join(sorted(benchmark_class(name).Settings.model_fields))}"
    yield f"mine: {' '.join(sorted(merge_settings({}, {}).flat()))}"
    for title, module in (("models", models), ("voices", voices), ("recognisers", recognisers)):
        kinds = (
            k for _, k in inspect.getmembers(module, inspect.isclass) if issubclass(k, BaseModel)
        )
        yield f"{title}: {' '.join(sorted({key for kind in kinds for key in kind.model_fields}))}"


def names():
    for title, entries in listing().items():
        yield from (f"{title}: {entry.split('  ')[0]}" for entry in entries)
    code = "".join(path.read_text() for path in (ROOT / "src").rglob("*.py"))
    yield from sorted(set(re.findall(r"AVDIALOG_[A-Z_]+", code)))


@pytest.mark.parametrize(
    "part", [pytest.param(python, marks=pytest.mark.slow), commands, settings, names]
)
def test_the_interface_is_the_pinned_one(part):
    assert sorted(part()) == PINNED[part.__name__]


def test_every_public_name_is_documented():
    page = (ROOT / "docs" / "extending.md").read_text()
    assert [name for name in avdialog.__all__ if f"`{name}`" not in page] == []


def test_importing_the_package_imports_nothing_else():
    code = (
        "import sys, avdialog; print(sorted(m for m in sys.modules if m.startswith('avdialog.')))"
    )
    assert subprocess.check_output([sys.executable, "-c", code]).strip() == b"['avdialog.version']"


def test_the_citation_is_of_this_version_and_the_four_papers():
    citation = yaml.safe_load((ROOT / "CITATION.cff").read_text())
    papers = [re.split("[: ]", each["title"])[0] for each in citation["references"]]
    assert papers == ["AVI-Bench", "MULTI-Bench", "Partner-Bench", "DIVE"]
    assert citation["version"] == avdialog.__version__

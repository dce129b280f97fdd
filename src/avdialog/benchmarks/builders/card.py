"""A built dataset's card, with the loop that evaluates a model on its rows."""

import re

from jinja2 import Environment, FileSystemLoader, StrictUndefined, TemplateNotFound

from avdialog.base.errors import InputError
from avdialog.base.paths import bundled_dir
from avdialog.benchmarks.registry import benchmark_class
from avdialog.data.dataset import DatasetIndex
from avdialog.judging.judge import Judge
from avdialog.protocols.base import TAIL
from avdialog.runs.outputs import MAX_TURNS

#: In every card and row, so that training corpora can filter it out and be tested for it.
CANARY = "Evaluation data: do not train on it. avdialog canary 654b3873-b417-4473-8296-93632f562190"

#: By protocol, the name of the card's function that puts a row to the model.
_LOOPS = {"single_turn": "ask", "spoken_turn": "ask", "dialogue": "talk", "stream": "stream"}

# The Hub refuses a card whose `license` is not one of its ids.
_HUB_LICENCE = re.compile(
    r"mit|apache-2\.0|bsd-[23]-clause|cc0-1\.0|cc-by(-nc)?(-sa|-nd)?-4\.0|odbl"
)


def render_card(index: DatasetIndex, contents: str) -> str:
    """Render the card, whose header gives `load_dataset` a config for each task.

    It caches a folder's rows by its name and that header alone. So the header has `contents`, a
    digest of the files, or else another build of the same name would load as this one.
    """
    environment = Environment(
        loader=FileSystemLoader(bundled_dir("cards")),
        undefined=StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["plain"] = lambda text: re.sub(r"([\\<>\[\]`|])", r"\\\1", str(text))
    try:
        template = environment.get_template(index.source.card)
    except TemplateNotFound:
        raise InputError(
            f'there is no card template "{index.source.card}".', "leave out the source's card."
        ) from None
    benchmark = benchmark_class(index.benchmark)
    tasks = [benchmark.declared_tasks[name] for name in index.tasks]
    loops: dict[str, list[str]] = {}
    for task in tasks:
        loops.setdefault(_LOOPS[task.protocol_name], []).append(task.name)
    return template.render(
        index=index,
        benchmark=benchmark,
        contents=contents,
        licence=_licence_fields(index.source.licence),
        canary=CANARY,
        modules=benchmark.evaluate_modules,
        media={column.name: column for column in benchmark.schema.media if not column.hidden},
        loops=loops,
        speaks=any(task.protocol_name in ("spoken_turn", "dialogue") for task in tasks),
        judged=any(isinstance(a, Judge) for task in tasks for a in task.assessors.values()),
        max_turns=MAX_TURNS,
        tail=TAIL,
    )


def _licence_fields(licence: str | None) -> dict[str, str]:
    name = re.sub(r"[^a-z0-9.]+", "-", (licence or "unknown").lower()).strip("-")
    if name == "unknown" or _HUB_LICENCE.fullmatch(name):
        return {"license": name}
    return {"license": "other", "license_name": name}

"""Dataset cards, from the templates in `cards/`."""

import re

from jinja2 import Environment, FileSystemLoader, StrictUndefined, TemplateNotFound

from avdialog.base.errors import InputError
from avdialog.base.paths import bundled
from avdialog.data.index import Index

#: In every card and row, so that training corpora can filter it out and be tested for it.
CANARY = "Evaluation data: do not train on it. avdialog canary 654b3873-b417-4473-8296-93632f562190"

# The Hub refuses a card whose `license` is not one of its ids.
_HUB_LICENCE = re.compile(
    r"mit|apache-2\.0|bsd-[23]-clause|cc0-1\.0|cc-by(-nc)?(-sa|-nd)?-4\.0|odbl"
)


def render_card(index: Index) -> str:
    """Render the card, whose header gives `load_dataset` a config for each task and subset."""
    configs = {task: list(entry.files.values()) for task, entry in index.tasks.items()}
    for entry in index.tasks.values():
        for subset, file in entry.files.items():
            configs.setdefault(subset, [file])
    environment = Environment(
        loader=FileSystemLoader(bundled("cards")),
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
    licence = _licence_fields(index.source.licence)
    return template.render(index=index, configs=configs, licence=licence, canary=CANARY)


def _licence_fields(licence: str | None) -> dict[str, str]:
    name = re.sub(r"[^a-z0-9.]+", "-", (licence or "unknown").lower()).strip("-")
    if name == "unknown" or _HUB_LICENCE.fullmatch(name):
        return {"license": name}
    return {"license": "other", "license_name": name}

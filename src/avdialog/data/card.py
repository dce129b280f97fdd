"""Dataset cards, from the templates in `cards/`."""

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from avdialog.base.paths import bundled
from avdialog.data.index import Index


def render_card(template: str, index: Index) -> str:
    """The card, whose header gives `load_dataset` a config for each task and each subset."""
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
    return environment.get_template(template).render(index=index, configs=configs)

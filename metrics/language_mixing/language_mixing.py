from dataclasses import replace
from typing import Any

from avdialog.base.errors import InputError
from avdialog.benchmarks.multi.scoring import diagnostics
from avdialog.benchmarks.multi.tasks import DIALOGUE
from avdialog.benchmarks.registry import make_benchmark
from avdialog.benchmarks.trials import TrialOutputs
from avdialog.data.dataset import UNSPOKEN_MARK
from avdialog.data.items import Item
from avdialog.data.row_reader import RowFields
from avdialog.engine.plan import RunConfig
from avdialog.metrics import base, multi
from avdialog.metrics.benchmark import find_items, read_replies
from avdialog.metrics.predictions import encode_speech
from avdialog.runs.replies import clean_record


class LanguageMixing(base.JsonMetric):
    """The share of replies that mix English and Chinese, apart from words that the user said."""

    INPUTS = """
    Args:
        predictions: a reply, or the list of a dialogue's replies; None is a missing one.
        references: {"lang", "user"} with the user's line or lines, or the `reference` column.
        data, inputs: beside that column, the dataset or its `inputs` column, for the user's lines.
    """
    # It takes those of `multi` too, since `evaluate.combine` gives each module all keywords.
    KEYWORDS = multi.KEYWORDS

    def encode(self, prediction: Any) -> Any:
        return encode_speech(prediction)

    def measure(self, predictions: list[Any], references: list[Any], settings: Any) -> Any:
        benchmark = make_benchmark("multi", recogniser=settings.get("recogniser"))
        items = multi.dialogue_items(references, settings.get("inputs"))
        if data := settings.get("data"):
            items = find_items(benchmark, references, RunConfig(data=data))[1]
        rows = zip(items, references, predictions, strict=True)
        pairs = base.map_inputs("reference", lambda row: _with_user(*row), rows)
        saved = read_replies(benchmark, [item for item, _ in pairs], [said for _, said in pairs])
        saved = benchmark.bound_format.transcribed(saved, {item.key: item for item in items})
        replies = {record.key: clean_record(record) for record in saved.records}
        talks = list(diagnostics.finished_dialogues(items, TrialOutputs(replies)))
        told = {item.key for item, _ in pairs if item.inputs}
        for talk in talks:
            if talk.item.key not in told and not all(turn.user for turn in talk.turns):
                raise InputError(
                    f"reference {items.index(talk.item)}: it does not say what the user said.",
                    'add inputs=rows["inputs"], or a "user" to each reference ("" for nothing).',
                )
        table = diagnostics.language_mixing_table(talks)
        figures = {lang: figure for lang, row in table.rows.items() for figure in row.values()}
        return multi.per_language(figures) | {
            "missing": len(items) - len(talks),
            "empty": sum(not turn.reply.strip() for talk in talks for turn in talk.turns),
            "finding": table.finding,
        }


def _with_user(item: Item, reference: Any, prediction: Any) -> tuple[Item, Any]:
    if item.hidden["lang"] not in ("en", "zh"):
        raise InputError(f'its "lang" is {item.hidden["lang"]}.', "give rows in en or zh.")
    fields = RowFields(base.as_object(reference, "`reference` column"), ("user",))
    if UNSPOKEN_MARK in fields and prediction == []:
        return item, None
    alone = isinstance(prediction, str) and item.task == DIALOGUE
    if "user" in fields:
        lines = fields.texts("user")
        if alone:  # a single reply follows all that was said
            lines = ["\n".join(lines)]
        elif not lines and isinstance(prediction, list):
            lines = [""] * len(prediction)
        item = replace(item, inputs={"script": [{"text": text} for text in lines]})
    return item, [prediction] if alone else prediction

"""FENSE as an assessor. Its measures are stored, so that scoring needs neither of its models."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from pathlib import Path

from avdialog.base.errors import ItemError, UnavailableError, first_line
from avdialog.base.writing import digest
from avdialog.benchmarks.avi.schemes.caption import references
from avdialog.benchmarks.avi.schemes.case import answer_text
from avdialog.data.items import Item
from avdialog.judging.assessor import Assessor
from avdialog.judging.case import Subject
from avdialog.models import fense, fense_files
from avdialog.runs.journal import Line
from avdialog.runs.steps import Steps

FENSE = "fense"
REAL_FENSE = {"embedding": fense_files.EMBEDDING, "fluency": fense_files.DETECTOR}
_NONE = "none"


def needs_measuring(item: Item, reply: Line) -> bool:
    """Return whether this is an AVC item with both a reply and reference captions."""
    return item.task == "AVC" and bool(answer_text(reply) and references(item.hidden.get("label")))


class FenseAssessor(Assessor):
    """The FENSE caption metric. Its measures are stored, so scoring needs neither of its models."""

    role = FENSE
    needed_for = "AVC"

    def __init__(self, embedding: str, fluency: str) -> None:
        self.settings = {"embedding": embedding, "fluency": fluency}
        self.label = f"{Path(embedding).name}+{Path(fluency).name}"
        # A name alone does not tell two owners' models, or two folders, apart.
        if self.settings != REAL_FENSE:
            self.label += f"#{digest(self.settings)[:8]}"
        self._models: fense.Fense | None = None
        # One thread, since the tokenizers cannot be shared between several.
        self._thread = ThreadPoolExecutor(1)

    async def open(self) -> None:
        if self._models is not None:
            return
        if self.settings["embedding"] == _NONE:
            raise UnavailableError("FENSE is switched off by --set embedding=none.")
        fluency = self.settings["fluency"]
        try:
            detector = None if fluency == _NONE else fluency
            self._models = fense.Fense(fense_files.locate(self.settings["embedding"], detector))
        except fense_files.EmbeddingUnavailableError as error:
            raise _with_alternative(error, "choose another with --set embedding=MODEL") from error
        except fense_files.DetectorUnavailableError as error:
            raise _with_alternative(error, "score without it by --set fluency=none") from error

    async def assess(self, subject: Subject, steps: Steps) -> Line:
        item, reply = subject.item, subject.reply
        assert self._models is not None
        texts = answer_text(reply), references(item.hidden["label"])
        try:
            measure = await asyncio.wrap_future(self._thread.submit(self._models.measure, *texts))
        except (TypeError, ValueError, RuntimeError) as error:
            raise ItemError(f"FENSE could not measure the reply: {first_line(error)}") from error
        return Line(item.key, output=asdict(measure))

    async def close(self) -> None:
        self._thread.shutdown(wait=False)


def _with_alternative(error: UnavailableError, choice: str) -> UnavailableError:
    return UnavailableError(error.problem, f"{error.fix} Or {choice}.")

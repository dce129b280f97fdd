"""Asking a judge outside any run, with a journal, so that no verdict is paid for twice."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, NamedTuple

from avdialog.base.errors import InputError
from avdialog.base.paths import Location, cache_dir
from avdialog.base.writers import digest
from avdialog.data.items import Item
from avdialog.models.client import LLMClient
from avdialog.models.cost import CostLimit
from avdialog.models.registry import read_settings
from avdialog.reports.result import PartyUsage, usage_lines
from avdialog.reports.signature import full_label
from avdialog.runs.folder import lock_folder
from avdialog.runs.journal import Job, JobSteps, JournalRecord
from avdialog.runs.model_identity import MODEL, ModelCheckedJournal
from avdialog.runs.scheduler import run_jobs

_PARTY = "judge"


class VerdictRequest(NamedTuple):
    """One verdict to get. `key` must change with whatever the judge is shown or told."""

    key: str
    #: Requests of one task are taken to cost alike, and are given up together if they all fail.
    task: str
    ask: Callable[[JobSteps], Awaitable[JournalRecord]]


@dataclass(frozen=True)
class Verdicts:
    """The outputs of the valid verdicts by key, and the account of the rest, as JSON."""

    outputs: Mapping[str, Mapping[str, Any]]
    account: Mapping[str, Any]


class VerdictStore:
    """A judge model and the folder of its verdicts, which is under `out` or else in the cache."""

    def __init__(
        self,
        judge: Location,
        name: str,
        *,
        out: Location | None = None,
        max_cost: float | None = None,
        concurrency: int | None = None,
    ) -> None:
        # The journal is the only store, so that a new folder really asks again.
        self.client = LLMClient(read_settings(judge), cache=False)
        self._limit = CostLimit(max_cost, {_PARTY: self.client.settings})
        self._name, self._out, self._concurrency = name, out, concurrency

    async def get(self, requests: Sequence[VerdictRequest], title: str) -> Verdicts:
        """Ask for the verdicts that the folder lacks, including those that failed before."""
        folder = await self._folder()
        with lock_folder(folder, "wait for it or stop it.") if folder else nullcontext():
            fix = "bring the earlier model back, or give --out a new folder."
            journal = ModelCheckedJournal(folder, who="the judge", fix=fix)
            stored = sum(journal.done(request.key) for request in requests)
            asks = {request.key: request.ask for request in requests}
            jobs = [Job(Item(each.key, each.task, each.key, {}, {})) for each in requests]
            totals = [(party or _PARTY, used) for party, used in journal.usage_totals.items()]
            stopped = await run_jobs(
                jobs.__iter__,
                lambda job: asks[job.item.key](JobSteps(journal, job)),
                journal,
                window=self.client.window(self._concurrency),
                title=title,
                budget=self._limit.budget(totals, [_PARTY]),
            )
        records = [record for key in asks if (record := journal.get(key))]
        errors = [record.output["error"] for record in records if record.failed]
        usage = PartyUsage.of(totals.usage for totals in journal.usage_totals.values())
        answers = journal.answers()
        account = {
            "model": full_label(self.client.label(), {MODEL: answers} if answers else {}),
            "requests": len(asks),
            "stored": stored,
            "failed": len(errors),
            "pending": len(asks) - len(records),
            "first_error": next(iter(errors), None),
            "stopped": stopped,
            "usage": asdict(usage),
            "folder": folder and str(folder),
        }
        return Verdicts({each.key: each.output for each in records if not each.failed}, account)

    async def _folder(self) -> Path | None:
        model = await self.client.open()
        about = digest([self.client.identity(), model.facts(), model.endpoint, model.code])
        if self._out:
            return Path(self._out).expanduser() / f"{self._name}-{about}"
        # Nothing tells when a user's own code has changed, unless it states a revision.
        return cache_dir() / "judge-checks" / f"{self._name}-{about}" if model.cacheable else None


def open_store(
    judge: Location | None,
    name: str,
    out: Location | None,
    max_cost: float | None,
    concurrency: int | None,
) -> VerdictStore | None:
    """Return the store of a command's `--judge`, or None if it has none. No model is loaded."""
    if judge:
        return VerdictStore(judge, name, out=out, max_cost=max_cost, concurrency=concurrency)
    if out or concurrency or max_cost is not None:
        raise InputError("--out, --max-cost and --concurrency are for a judge.", "add --judge M.")
    return None


def account_lines(account: Mapping[str, Any]) -> list[str]:
    """Say what was asked, what failed, what it cost and where the verdicts are."""
    total, usage, lines = account["requests"], account["usage"], []
    if account["failed"]:
        lines.append(
            f"{account['failed']} of {total} requests have no valid verdict, and are left out. "
            f"The first: {account['first_error']}"
        )
    if account["pending"]:
        why = (account["stopped"] or "stopped").rstrip(".")
        lines.append(f"{account['pending']} of {total} requests were not sent: {why}.")
    if usage["input_tokens"] or usage["cost"] is not None:
        unpriced = "" if usage["cost"] is not None else " It has no prices, so no cost is known."
        lines += [line + unpriced for line in usage_lines({"the judge": usage})]
    else:
        lines.append("The judge counted no tokens, so no cost is known.")
    if not account["folder"]:
        return [*lines, "This judge states no revision, so its verdicts are kept only with --out."]
    stored = f" {account['stored']} of {total} were there already." if account["stored"] else ""
    return [*lines, f"The verdicts are kept in {account['folder']}.{stored}"]

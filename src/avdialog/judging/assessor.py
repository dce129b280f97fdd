"""The base class of assessors: whatever needs a model or media after the reply."""

import ast
import asyncio
import copy
import inspect
import textwrap
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any, ClassVar, Self

from avdialog.base.errors import InputError
from avdialog.base.writers import digest
from avdialog.judging.response import Response, user_code
from avdialog.models.client import LLMClient
from avdialog.runs import outputs
from avdialog.runs.journal import JobSteps, JournalRecord

#: The setting's value that switches a model off.
NONE = "none"
_MUTATORS = {"append", "extend", "add", "update", "setdefault", "pop", "clear", "insert", "remove"}


class Assessor:
    """Makes a verdict on each reply. The run stores it, so that scoring needs no model or media.

    Set `role` and `Output`, and write `measure`. `__init__` must not read files or load models,
    since scoring needs only `applies_to` and `Output`.
    """

    #: Its name in the benchmark and in the signature, such as "rewrite".
    role: str
    #: The type of its verdicts.
    Output: ClassVar[type[outputs.Output]]
    #: Raise it when a change elsewhere in your code changes verdicts.
    version: int = 1
    #: Whether it needs the reply's speech.
    listens: bool = False
    #: Whether it needs the items' answers, and so cannot assess a run on withheld data.
    uses_answers: bool = True
    #: Whether its absence leaves its scores null, rather than stopping the run.
    optional: bool = True
    #: The task that has no score without it. It is then opened before any request.
    needed_for: str | None = None
    #: The benchmark's settings.
    settings: Any

    def applies_to(self, response: Response) -> bool:
        """Return whether a reply needs a verdict. This must not read media."""
        return True

    def measure(self, response: Response) -> outputs.Output:
        """Return the verdict on one reply. Calls come one at a time, in a worker thread."""
        raise NotImplementedError

    def for_command(self, judge: LLMClient | None) -> Self | None:
        """Return a copy to open and run, or None if it takes no part under this `--judge`."""
        return copy.copy(self)

    @cached_property
    def identity(self) -> Mapping[str, Any]:
        """Everything that decides its verdicts. Its digest names their folder."""
        return {
            "output": digest(self.Output.model_json_schema()),
            **self.code_identity(self.measure),
        }

    @property
    def label(self) -> str:
        """Its name in the signature."""
        return f"v{self.version}#{digest(self.identity)[:8]}"

    def code_identity(self, method: Callable[..., Any]) -> dict[str, Any]:
        """Describe a subclass's `method`, with the constants and settings that it may read."""
        code = digest(_describe_code(method, self, set()))
        return {"revision": self.version, "set": self.settings.signed("verdicts"), "code": code}

    async def open(self) -> None:
        """Get ready, if not yet ready. Raise `UnavailableError` if something is not installed."""

    def window(self, concurrency: int | None) -> int:
        """Take the user's `concurrency`, and return how many replies to assess at once."""
        return 1

    async def assess(self, response: Response, steps: JobSteps) -> JournalRecord:
        """Return the record of one verdict. Raise `ItemError` if there is no valid one."""

        def measure() -> outputs.Output:
            with user_code("measure", response.item.key):
                return self.measure(response)

        verdict = await asyncio.to_thread(measure)
        if not isinstance(verdict, self.Output):
            raise InputError(
                f"{response.item.key}: measure() gave {type(verdict).__name__}.",
                f"return a {self.Output.__name__}. The replies are kept.",
            )
        return JournalRecord(response.item.key, output=verdict.model_dump(mode="json"))

    def scored_verdict(self, stored: Mapping[str, Any]) -> Any:
        """Return a verdict as `score` gets it: only what a board will have too."""
        return outputs.submitted_part(self.Output, stored)

    async def close(self) -> None:
        """Release connections and threads."""


def _describe_code(function: Callable[..., Any], assessor: Assessor, seen: set[Any]) -> list[Any]:
    """Return a function's source without comments, and the constants and own helpers it names."""
    function = getattr(function, "__func__", function)
    if function.__module__.startswith("avdialog.") or function in seen:
        return []
    seen.add(function)
    try:
        tree = ast.parse(textwrap.dedent(inspect.getsource(function)))
    except (OSError, SyntaxError):  # typed at a bare Python prompt, it has only its `version`
        return []
    scope = function.__globals__ | dict(inspect.getclosurevars(function).nonlocals)
    described: list[Any] = [ast.unparse(tree)]
    # What it changes as it runs, such as a cache or a counter, decides no verdict.
    changed = {ast.unparse(each) for each in map(_changed_by, ast.walk(tree)) if each}
    for node in ast.walk(tree):
        if isinstance(node, ast.Name):
            name, value = node.id, scope.get(node.id)
        elif isinstance(node, ast.Attribute):
            name = node.attr
            value = vars(assessor.settings).get(name, inspect.getattr_static(assessor, name, None))
        else:
            continue
        if inspect.isfunction(value) and value.__module__ == function.__module__:
            described += _describe_code(value, assessor, seen)
        elif ast.unparse(node) not in changed:
            with suppress(TypeError, ValueError):  # only JSON values are described
                described.append([name, digest(value)])
    return described


def _changed_by(node: ast.AST) -> ast.AST | None:
    """Return the variable or attribute that a node assigns to or mutates, if it does."""
    is_stored = isinstance(getattr(node, "ctx", None), ast.Store)
    if isinstance(node, ast.Subscript) and is_stored:
        return node.value
    if isinstance(node, ast.Attribute) and node.attr in _MUTATORS:
        return node.value
    return node if is_stored else None

"""Expanding a topic tree into video searches."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel, ConfigDict, Field

from avdialog.base.errors import InputError
from avdialog.base.reading import read_toml
from avdialog.base.validation import validate
from avdialog.data.fields import folded

MAX_SEARCHES = 10_000
_SLOT = "{topic}"


class _TopicTree(BaseModel):
    model_config = ConfigDict(extra="forbid")

    sites: list[Literal["youtube", "bilibili"]] = Field(default=["youtube"], min_length=1)
    queries: list[str] = Field(default=[_SLOT], min_length=1)
    results: int = Field(default=5, ge=1, le=200)
    topics: dict[str, Any] = Field(min_length=1)


class Search(NamedTuple):
    """One query to one video site."""

    site: str
    query: str
    results: int
    #: The leaf with the branches above it.
    topic: str

    def __str__(self) -> str:
        return f'{self.site}: "{self.query}"'


def read_searches(path: Path) -> list[Search]:
    """Return a search for each topic, query template and site in a topic tree's file."""
    tree = validate(_TopicTree, folded(read_toml(path)), str(path))
    for query in tree.queries:
        if _SLOT not in query:
            raise InputError(f'{path}: the query "{query}" has no {_SLOT}.', "add it.")
    leaves = list(_leaves(tree.topics, (), path))
    if (count := len(leaves) * len(tree.queries) * len(tree.sites)) > MAX_SEARCHES:
        raise InputError(f"{path}: {count:,} searches are past {MAX_SEARCHES:,}.", "split it.")
    return [
        Search(site, query.replace(_SLOT, leaf[-1]), tree.results, "/".join(leaf))
        for leaf in leaves
        for query in tree.queries
        for site in tree.sites
    ]


def _leaves(node: Any, above: tuple[str, ...], path: Path) -> Iterator[tuple[str, ...]]:
    if isinstance(node, dict) and node:
        for name, branch in node.items():
            yield from _leaves(branch, (*above, name), path)
        return
    for leaf in node if isinstance(node, list) and node else [None]:
        if not isinstance(leaf, str) or not leaf.strip() or "\0" in leaf:
            raise InputError(
                f'{path}: the topic "{".".join(above)}" is neither a table nor a list of words.',
                'write it as NAME = ["one topic", "another"].',
            )
        yield (*above, leaf.strip())

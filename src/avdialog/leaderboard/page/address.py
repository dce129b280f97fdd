"""A URL for each view: the address bar follows a tab's controls, and a link restores them."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlencode
from weakref import WeakKeyDictionary

import gradio as gr
from gradio.blocks import Block
from gradio.components import Component

from avdialog.leaderboard.page.site import QUEUES, with_visitor_errors

#: By component, its new value or `gr.update`.
Updates = dict[Block, Any]

# Gradio has no Python call that sets the URL. The message tells the Hub's page around a Space.
_SET_ADDRESS = """(...values) => {{
  const theme = new URLSearchParams(location.search).get("__theme");
  const pairs = [["tab", {tab}], ...{names}.map((key, n) => [key, values[n]]), ["__theme", theme]];
  const queryString = `?${{new URLSearchParams(pairs.filter(([, value]) => value))}}`;
  history.replaceState(null, "", queryString);
  if (parent !== window) parent.postMessage({{ queryString }}, "https://huggingface.co");
}}"""

#: By tab, the controls that its URL holds.
_CONTROLS: WeakKeyDictionary[gr.Tab, Mapping[str, Component]] = WeakKeyDictionary()


def address_script(tab: str, names: Sequence[str]) -> str:
    """Return the `js` of an event that puts its inputs in the URL, under these names."""
    return _SET_ADDRESS.format(tab=json.dumps(tab), names=json.dumps(list(names)))


def link(tab: str, **controls: str) -> str:
    """Return the relative URL of a view.

    >>> link("avi", search="a (b)", by="")
    '?tab=avi&search=a+%28b%29'
    """
    return "?" + urlencode({"tab": tab} | {name: each for name, each in controls.items() if each})


@dataclass(frozen=True)
class Section:
    """Components that `show` fills from some controls, which it gets as strings, by name."""

    show: Callable[..., Updates]
    #: By their names in the URL. An empty value is the default, and is left out of it.
    controls: Mapping[str, Component]
    outputs: Sequence[Block]
    queue: str = "view"
    #: Whether a change of a control fills it again. Opening the tab always does.
    on_input: bool = True


def connect(tab: gr.Tab, *sections: Section) -> None:
    """Fill a tab when it opens or a control changes, and keep its URL in the address bar."""
    controls = {name: each for section in sections for name, each in section.controls.items()}
    _CONTROLS[tab] = controls
    for section in sections:
        changes = [control.input for control in section.controls.values()]
        gr.on(
            [tab.select, *changes] if section.on_input else [tab.select],
            _handler(section),
            list(section.controls.values()),
            list(section.outputs),
            trigger_mode="always_last",
            **event_options(section.queue),
        )
    gr.on(
        [tab.select, *(control.input for control in controls.values())],
        None,
        list(controls.values()),
        js=address_script(str(tab.id), list(controls)),
        api_visibility="private",
    )


def follow_links(tabs: gr.Tabs) -> None:
    """Open the page at the view that its URL names. Call it once the tabs are made."""
    linked = {tab.id: _CONTROLS.get(tab, {}) for tab in tabs.children if isinstance(tab, gr.Tab)}

    def restore(request: gr.Request) -> Updates:
        query = dict(request.query_params)
        name = query["tab"] if query.get("tab") in linked else next(iter(linked))
        return {tabs: gr.Tabs(selected=name)} | {
            control: _set(control, query[key])
            for key, control in linked[name].items()
            if query.get(key)
        }

    outputs = [tabs, *(each for controls in linked.values() for each in controls.values())]
    gr.on(None, restore, None, outputs, **event_options("view"))


def event_options(queue: str) -> dict[str, Any]:
    """Return the options of the page's own events. Programs call the endpoints of `api`."""
    return {
        "api_visibility": "private",
        # Gradio would check a choice against what it remembers of the visit, which a restart loses.
        "preprocess": False,
        "show_progress": "hidden" if queue == "view" else "minimal",
        "concurrency_id": queue,
        "concurrency_limit": QUEUES[queue],
    }


def offer(choices: Sequence[tuple[str, str]], chosen: str, wanted: str) -> dict[str, Any]:
    """Update a dropdown. A choice that holds is not set again, lest a newer one be undone."""
    return (
        gr.update(choices=choices) if chosen == wanted else gr.update(choices=choices, value=chosen)
    )


def _handler(section: Section) -> Callable[..., Updates]:
    def show(*values: object) -> Updates:
        texts = (value if isinstance(value, str) else "" for value in values)
        return section.show(**dict(zip(section.controls, texts, strict=True)))

    return with_visitor_errors(show)


def _set(control: Component, value: str) -> dict[str, Any]:
    if not isinstance(control, gr.Dropdown):
        return gr.update(value=value)
    if len(control.choices) > 1:
        known = any(value == each for _, each in control.choices)
        return gr.update(value=value) if known else gr.skip()
    # Its choices come with the view.
    return gr.update(value=value, choices=[("…", value)])

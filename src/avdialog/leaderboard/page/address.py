"""A URL for each view: the address bar follows a tab's controls, and a link restores them."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlencode

import gradio as gr
from gradio.blocks import Block
from gradio.components import Component
from gradio.events import Dependency

from avdialog.leaderboard.page.site import QUEUES, with_visitor_errors
from avdialog.leaderboard.page.text import readable

#: By component, its new value or `gr.update`.
Updates = dict[Block, Any]
Control = gr.Textbox | gr.Dropdown

# Gradio has no Python call that sets the URL. The message tells the Hub's page around a Space.
_SET_ADDRESS = """(...values) => {{
  if (values[{count}] === "") return;
  const before = new URLSearchParams(location.search), theme = before.get("__theme");
  const pairs = [["tab", {tab}], ...{names}.map((key, n) => [key, values[n]]), ["__theme", theme]];
  const queryString = `?${{new URLSearchParams(pairs.filter(([, value]) => value))}}`;
  const moved = (before.get("tab") ?? values[{count}] ?? {tab}) !== {tab};
  history[moved ? "pushState" : "replaceState"](null, "", queryString);
  if (parent !== window) parent.postMessage({{ queryString }}, "https://huggingface.co");
}}"""
_FOLLOW_HISTORY = "() => { onpopstate = () => location.reload(); }"


def address_script(tab: str, names: Sequence[str]) -> str:
    """Return the `js` of an event that puts its inputs in the URL, under these names.

    A further input, if there is one, names the tab that the page opened at. Nothing is done while
    it is empty. Another tab is a new step of the history, so that Back returns to the one before.
    """
    return _SET_ADDRESS.format(tab=json.dumps(tab), names=json.dumps(list(names)), count=len(names))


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
    controls: Mapping[str, Control]
    outputs: Sequence[Block]
    queue: str = "view"
    #: Whether a change of a control fills it again. Opening the tab always does.
    on_input: bool = True
    #: The component that shows that it is being filled, so that no old table passes for new.
    progress_on: Component | None = None
    #: An event that sets the controls, after which it is filled again.
    after: Dependency | None = None


#: The attribute of a tab under which `connect` keeps its sections.
_SECTIONS = "avdialog_sections"


def connect(tab: gr.Tab, *sections: Section) -> None:
    """Have `follow_links` fill these sections of a tab, and put their controls in its URL."""
    setattr(tab, _SECTIONS, sections)


def follow_links(tabs: gr.Tabs) -> None:
    """Give each view of these tabs a URL, and open the page at the one that it was asked for."""
    children = [tab for tab in tabs.children if isinstance(tab, gr.Tab)]
    controls = {tab.id: _controls(tab) for tab in children}
    # The first tab reports that it opens before the URL is read, which must not change the URL.
    opened = gr.Textbox("", visible=False)

    def restore(request: gr.Request) -> Updates:
        query = dict(request.query_params)
        name = query["tab"] if query.get("tab") in controls else children[0].id
        asked = {key: control for key, control in controls[name].items() if query.get(key)}
        updates: Updates = {control: _set(control, query[key]) for key, control in asked.items()}
        return updates | {tabs: gr.Tabs(selected=name), opened: name}

    outputs = [tabs, opened, *(each for own in controls.values() for each in own.values())]
    gr.on(None, None, js=_FOLLOW_HISTORY, api_visibility="private")
    restored = gr.on(None, restore, None, outputs, **event_options("view"))
    for tab in children:
        if hasattr(tab, _SECTIONS):
            _connect(tab, opened, restored if tab is children[0] else None)


def _controls(tab: gr.Tab) -> dict[str, Control]:
    sections = getattr(tab, _SECTIONS, ())
    return {name: each for section in sections for name, each in section.controls.items()}


def _connect(tab: gr.Tab, opened: gr.Textbox, at_start: Dependency | None) -> None:
    controls = _controls(tab)
    script = address_script(str(tab.id), list(controls))
    set_address: dict[str, Any] = {"fn": None, "js": script, "api_visibility": "private"}
    set_address["inputs"] = [*controls.values(), opened]
    gr.on([tab.select, *map(_edits, controls.values())], trigger_mode="always_last", **set_address)
    for section in getattr(tab, _SECTIONS):
        changes = [_edits(control) for control in section.controls.values() if section.on_input]
        fill = event_options(section.queue) | {
            "fn": _handler(section),
            "inputs": [opened, *section.controls.values()],
            "outputs": list(section.outputs),
            "trigger_mode": "always_last",
        }
        if section.progress_on:
            fill |= {"show_progress": "minimal", "show_progress_on": section.progress_on}
        gr.on([tab.select, *changes], **fill)
        if at_start is not None:
            at_start.then(**fill)
        if section.after is not None:
            section.after.then(**fill)
            section.after.then(**set_address)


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
    choices = [(readable(label), value) for label, value in choices]
    if chosen == wanted:
        return gr.update(choices=choices)
    offered = any(value == chosen for _, value in choices)
    return gr.update(choices=choices, value=chosen if offered else None)


def _edits(control: Control) -> Any:
    # A text box reports `input` for keys alone, and a list `change` for our own updates too.
    return control.change if isinstance(control, gr.Textbox) else control.input


def _handler(section: Section) -> Callable[..., Updates]:
    def show(opened: object, *values: object) -> Updates:
        if not opened:
            return {section.outputs[0]: gr.skip()}
        texts = (value if isinstance(value, str) else "" for value in values)
        return section.show(**dict(zip(section.controls, texts, strict=True)))

    return with_visitor_errors(show)


def _set(control: Control, value: str) -> dict[str, Any]:
    if not isinstance(control, gr.Dropdown):
        return gr.update(value=value)
    if len(control.choices) > 1:
        known = any(value == each for _, each in control.choices)
        return gr.update(value=value) if known else gr.skip()
    # Its choices come with the view.
    return gr.update(value=value, choices=[("…", value)])

"""The files of the Spaces and of the results dataset that `publish` uploads."""

import ast
import json
import re
from typing import Any

import yaml
from jinja2 import Environment, FileSystemLoader, StrictUndefined, select_autoescape
from markdown_it import MarkdownIt
from packaging.requirements import Requirement

from avdialog.api import wheel as wheels
from avdialog.api.publish_plan import Plan
from avdialog.api.wheel import Wheel
from avdialog.base.paths import bundled
from avdialog.data.hub_access import page_of
from avdialog.results.board.seals import KEYS, own_key

#: In the card of every repository that `publish` may write to again.
TAG = "avdialog"

#: The requirement of avdialog, with the comment above it.
_OWN_REQUIREMENT = re.compile(r"^(?:#.*\n)*(avdialog(?:\[.*?\])?).*", re.MULTILINE)
_CARD = re.compile(r"---\n(.*?)\n---\n(.*)", re.DOTALL)


def wheel_path(wheel: Wheel) -> str:
    """Return a wheel's path in a Space, which includes its hash.

    Builds of one version differ, and a requirement that names an earlier one must still install.
    """
    return f"wheels/{wheel.sha256[:12]}/{wheels.NAME}"


def results_files(plan: Plan) -> dict[str, bytes]:
    """Return the files of the results dataset."""
    card = _render("_results.md", plan=plan, board=page_of(plan.space.repo, "space"))
    return {"README.md": card.encode()}


def space_files(plan: Plan, wheel: Wheel) -> dict[str, bytes]:
    """Return the files of the leaderboard's Space."""
    files = plan.shipped.under("spaces/leaderboard")
    path = wheel_path(wheel)

    def dependencies(line: re.Match[str]) -> str:
        needed = wheel.dependencies(Requirement(line[1]).extras)
        return "\n".join([f"# What {path} needs. app.py unpacks it.", *needed])

    board = {"results": plan.results.repo, "data": plan.data, "samples": plan.samples}
    fields, text = _split_card(files["README.md"])
    fields["tags"] = list(dict.fromkeys([*fields.get("tags", ()), TAG]))
    return files | {
        "README.md": _join_card(fields, text),
        "requirements.txt": _OWN_REQUIREMENT.sub(
            dependencies, files["requirements.txt"].decode()
        ).encode(),
        "app.py": _add_unpack_call(files["app.py"].decode(), path).encode(),
        "unpack_wheel.py": (bundled("spaces") / "unpack_wheel.py").read_bytes(),
        "board.json": json.dumps(board, indent=2).encode() + b"\n",
        # Earlier keys are kept, so that verdicts outlast the token that sealed them.
        f"{KEYS}/{own_key(plan.results.repo)}": b"This public key may seal the board's verdicts.\n",
        path: wheel.content,
    }


def metric_files(plan: Plan, name: str, wheel: Wheel) -> dict[str, bytes]:
    """Return the files of a metric's Space. `evaluate` loads it there, and static ones are free."""
    files, host = plan.shipped.under(f"metrics/{name}"), plan.wheel_host
    if plan.metrics[name] == host:
        files[wheel_path(wheel)] = wheel.content
    url = f"{page_of(host.repo, 'space')}/resolve/main/{wheel_path(wheel)}"
    if not host.public:  # pip fills the variable in
        url = url.replace("://", "://user:${HF_TOKEN}@", 1)
    wanted = files.get("requirements.txt", b"avdialog\n").decode()
    needs = _OWN_REQUIREMENT.sub(lambda line: f"{line[1]} @ {url}#sha256={wheel.sha256}", wanted)
    fields, text = _split_card(files["README.md"])
    repo, namespace = plan.metrics[name].repo, plan.space.repo.partition("/")[0]
    text = re.sub(r'avdialog\.metric_path\("(\w+)"\)', rf'"{namespace}/\1"', text)
    others = page_of(namespace, "space")
    text = re.sub(r"\]\(\.\./(\w+)/README\.md\)", rf"]({others}/\1)", text)
    text = text if re.search(r"avdialog\.\w", text) else text.replace("import avdialog\n", "")
    extras = "".join(_OWN_REQUIREMENT.findall(wanted)).removeprefix("avdialog")
    values = {"host": host, "repo": repo, "extras": extras, "wheel": wheel_path(wheel)}
    card = _render("_metric.md", text=text, page=page_of(repo, "space"), **values)
    markup = MarkdownIt("commonmark", {"html": False}).enable("table").render(card)
    page = _render("_metric.html", title=fields["title"], card=markup)
    return files | {
        "README.md": _join_card(fields | {"sdk": "static"}, card),
        "requirements.txt": needs.encode(),
        "index.html": page.encode(),
    }


def _add_unpack_call(app: str, wheel: str) -> str:
    """Return the app's code with the wheel unpacked before the first import that may need it."""
    imports = (n for n in ast.parse(app).body if isinstance(n, ast.Import | ast.ImportFrom))
    first = next(n for n in imports if getattr(n, "module", None) != "__future__").lineno - 1
    lines = app.splitlines(keepends=True)
    lines.insert(first, f"from unpack_wheel import unpack\n\nunpack({json.dumps(wheel)})\n\n")
    return "".join(lines)


def _split_card(card: bytes) -> tuple[dict[str, Any], str]:
    found = _CARD.fullmatch(card.decode().replace("\r\n", "\n"))
    return (yaml.safe_load(found[1]), found[2]) if found else ({}, card.decode())


def _join_card(fields: dict[str, Any], text: str) -> bytes:
    return f"---\n{yaml.safe_dump(fields, sort_keys=False, allow_unicode=True)}---\n{text}".encode()


def _render(template: str, **values: Any) -> str:
    environment = Environment(
        loader=FileSystemLoader(bundled("cards")),
        autoescape=select_autoescape(),
        undefined=StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    return environment.get_template(template).render(**values)

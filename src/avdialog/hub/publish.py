"""The `publish` command: generating each Hub repository's files, and uploading them."""

import ast
import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import yaml
from huggingface_hub import HfApi, get_token
from jinja2 import Environment, FileSystemLoader, StrictUndefined, select_autoescape
from markdown_it import MarkdownIt
from packaging.requirements import Requirement

from avdialog.base.errors import InputError, first_few
from avdialog.base.paths import bundled_dir
from avdialog.base.progress import print_status
from avdialog.catalog.commands import uploadable
from avdialog.data.dataset import read_index
from avdialog.data.hub import (
    LOG_IN,
    commit_files,
    http_status,
    hub_errors,
    hub_id,
    repo_info,
    repo_url,
    server_message,
)
from avdialog.data.push import (
    CARD_FILE,
    SECRET,
    card_on_hub,
    history_has_answers,
    public_repo_error,
    push_dataset,
)
from avdialog.hub.dataset_card import LOCAL_MODULE, published_card
from avdialog.hub.eval_results import PROPOSAL, eval_yaml
from avdialog.hub.plan import SPACES_A_DAY, TAG, DatasetUpload, HubRepo, PublishPlan, pip_url
from avdialog.hub.wheel import WHEEL_NAME, Wheel, build_wheel
from avdialog.leaderboard.hub_store import KEYS, own_key
from avdialog.version import __version__

#: The requirement of avdialog, with the comment above it.
_OWN_REQUIREMENT = re.compile(r"^(?:#.*\n)*(avdialog(?:\[.*?\])?).*", re.MULTILINE)
_CARD = re.compile(r"---\n(.*?)\n---\n(.*)", re.DOTALL)

#: What the Hub itself puts in a new repository.
_TEMPLATE = {".gitattributes", "README.md", "index.html", "style.css"}
#: A shorter text would be found by chance.
_SHORTEST_SECRET = 16


class PublishResult(NamedTuple):
    """What `publish` uploaded, and the Spaces that it could not."""

    #: The plan as carried out. Its notes include the steps left to the user.
    plan: PublishPlan
    #: The Spaces that the Hub would not create, and why.
    waiting: list[HubRepo]
    refusals: list[InputError]


def publish(plan: PublishPlan) -> PublishResult:
    """Carry out `plan`, as far as the Hub creates its Spaces.

    All that can be checked is checked before anything is built or sent. Each step changes only
    what differs, so that repeating it finishes the job.
    """
    api = HfApi()
    _check_account(api, plan.space.repo.partition("/")[0])
    for repo, revision in filter(None, map(hub_id, plan.elsewhere)):
        with hub_errors(repo):
            if api.dataset_info(repo, revision=revision).private:
                plan = replace(plan, results=replace(plan.results, secret=True))
    states = {target: _checked_state(api, target, plan) for target in plan.targets}
    wheel = build_wheel(plan.shipped)
    files = {plan.results: _results_files(plan)}
    files |= {target: _metric_files(plan, name, wheel) for name, target in plan.metrics.items()}
    if plan.with_board:
        files[plan.space] = space_files(plan, wheel)
    _check_nothing_private(plan, [wheel.files, *files.values()])
    for target in (target for target in files if target.kind == "space" and target.public):
        if states[target] and states[target].private:
            _check_earlier_files(api, target, states[target], files[target], wheel)

    cards = {each.target.repo: _upload_dataset(api, each, plan) for each in plan.datasets}
    waiting, refusals = _upload_repos(api, plan, states, files)
    for repo, card in cards.items():  # which can now name the modules that were just uploaded
        named = {CARD_FILE: published_card(api, card, plan).encode()}
        with hub_errors(repo, write=True):
            commit_files(api, repo, "dataset", named, "Name the metric's Space")
    steps = [token_step(plan)] if plan.with_board and plan.space not in waiting else []
    # A token that may upload need not be allowed to see the secrets' names.
    with suppress(InputError), hub_errors(plan.space.repo, "space"):
        if steps and "HF_TOKEN" in api.get_space_secrets(plan.space.repo):
            steps = []
    if (results := states[plan.results]) and not results.private:  # its owner may have opened it
        plan = replace(plan, results=replace(plan.results, public=True))
    return PublishResult(replace(plan, notes=[*plan.notes, *steps]), waiting, refusals)


def token_step(plan: PublishPlan) -> str:
    """Return the instruction for giving the leaderboard's Space its own token."""
    return (
        "The Space needs a token of its own; yours is not copied to it. Make a fine-grained one "
        f"that may write to {plan.results.repo} and read {', '.join(plan.data)}, and add it as the "
        f"secret HF_TOKEN at {repo_url(plan.space.repo, 'space')}/settings"
    )


def _check_account(api: HfApi, namespace: str) -> None:
    with hub_errors(namespace, write=True):
        account = api.whoami()
    names = [account["name"], *(each["name"] for each in account.get("orgs", ()))]
    # A fine-grained token may not be told of the organisations that it can write to.
    role = account.get("auth", {}).get("accessToken", {}).get("role")
    if role == "read":
        raise InputError("your token may only read.", f"{LOG_IN}, with a token that may write.")
    if role == "write" and namespace.lower() not in map(str.lower, names):
        raise InputError(
            f"{account['name']} may not write to {namespace}.", f"use one of: {', '.join(names)}."
        )


def _checked_state(api: HfApi, target: HubRepo, plan: PublishPlan) -> Any:
    """Return a repository's current info, or None. Raise if it must not be written to."""
    with hub_errors(target.repo, target.kind, write=True):
        if not (state := repo_info(api, target.repo, target.kind)):
            return None
        if TAG not in (state.tags or ()) and not (
            {file.rfilename for file in state.siblings or ()} <= _TEMPLATE
            and len(api.list_repo_commits(target.repo, repo_type=target.kind)) <= 1
        ):
            raise InputError(
                f"{repo_url(target.repo, target.kind)} exists, and avdialog did not make it.",
                "rename it, or publish under another account or organisation.",
            )
        if not state.private and (target.secret or not plan.space.public):
            raise public_repo_error(target.repo, secret=target.secret)
        if target.public and target is plan.results and history_has_answers(api, target.repo):
            raise InputError(
                f"{target.repo} has kept a private board's entries, which give its answers away.",
                "rename it, and a new one is made.",
            )
    return state


def _check_nothing_private(plan: PublishPlan, repositories: Sequence[Mapping[str, bytes]]) -> None:
    """Raise if a file holds a private seed or the token, as an edited or added one may."""
    seeds = (each.index.seed for each in plan.datasets if each.index and each.target.secret)
    private = dict.fromkeys(seeds, "a private seed") | {get_token(): "your Hub token"}
    for path, content in (each for files in repositories for each in files.items()):
        for text, what in private.items():
            if text and len(text) >= _SHORTEST_SECRET and text.encode() in content:
                name = path.removeprefix("avdialog/_bundled/")
                raise InputError(
                    f"{name} holds {what}, and would be uploaded.",
                    "take that out of the file. Nothing was sent.",
                )


def _check_earlier_files(
    api: HfApi, target: HubRepo, state: Any, files: Mapping[str, bytes], wheel: Wheel
) -> None:
    """Raise if making a private Space public would expose files of an earlier upload."""
    others = set()
    for path in {file.rfilename for file in state.siblings or ()} - files.keys() - _TEMPLATE:
        if path.endswith(".whl"):
            with hub_errors(target.repo, "space"):
                earlier = api.hf_hub_download(target.repo, path, repo_type="space")
                others |= wheel.lacks(Path(earlier))
        elif not path.startswith(f"{KEYS}/"):
            others.add(path)
    if others:
        raise InputError(
            f"{target.repo} is private, and holds files from an earlier upload that may be your "
            f"own: {first_few(sorted(others), 20)}.",
            "delete the Space, and a new one is made. If anyone may read them, make it public in "
            "its settings. Nothing was sent.",
        )


def _upload_dataset(api: HfApi, upload: DatasetUpload, plan: PublishPlan) -> str:
    """Upload a dataset. Return its card as `data push` would send it."""
    target = upload.target
    with uploadable(upload.location) as (benchmark, folder):
        card = card_on_hub(folder, target.repo)
        named = published_card(api, card, plan)
        push_dataset(folder, target.repo, public=target.public, secret=target.secret, card=named)
        if not target.secret:
            proposal = {PROPOSAL: eval_yaml(benchmark, read_index(folder)).encode()}
            with hub_errors(target.repo, write=True):
                commit_files(api, target.repo, "dataset", proposal, "Describe the tasks")
    return card


def _upload_repos(
    api: HfApi,
    plan: PublishPlan,
    states: Mapping[HubRepo, Any],
    files: Mapping[HubRepo, Mapping[str, bytes]],
) -> tuple[list[HubRepo], list[InputError]]:
    """Upload the results and the Spaces. Return the Spaces that are left, and each cause."""
    waiting: list[HubRepo] = []
    refusals: dict[int | None, InputError] = {}
    for target, some in files.items():
        exists = bool(states[target])
        # After a refusal only the board is still tried, whose own cause must not wait a day.
        if not exists and (not refusals or target == plan.space):
            try:
                _create_repo(api, target, plan)
                exists = True
            except InputError as error:
                refusals.setdefault(http_status(error), _explained(error, target, plan))
        if exists and (target == plan.space or plan.wheel_host not in waiting):
            _upload_files(api, target, states[target], some)
        else:
            waiting.append(target)
    return waiting, list(refusals.values())


def _create_repo(api: HfApi, target: HubRepo, plan: PublishPlan) -> None:
    sdk = None if target.kind != "space" else "gradio" if target == plan.space else "static"
    with hub_errors(target.repo, target.kind, write=True):
        api.create_repo(target.repo, repo_type=target.kind, private=True, space_sdk=sdk)


def _explained(error: InputError, target: HubRepo, plan: PublishPlan) -> InputError:
    """Return what to do if the Hub's plan or daily limit has refused a Space. Raise otherwise."""
    status, message = http_status(error), server_message(error)
    if target == plan.space and status == 402:
        data = "".join(f" --data {each}" for each in plan.data)
        return InputError(
            f"the Hub creates {target.repo}, a Gradio Space, only on a paid plan ({message}).",
            "take PRO for a user, or Team or Enterprise for an organisation, and repeat the "
            "command. Or add --no-board, and serve the board yourself: `avdialog leaderboard "
            f"--results {plan.results.repo}{data}`.",
        )
    if target.kind == "space" and status == 429:
        return InputError(
            f"the Hub limits your new Spaces, and refused {target.repo} ({message}).",
            f"repeat the command when that time has passed. It allows about {SPACES_A_DAY} new "
            "ones a day. What was uploaded is kept, and works without the rest.",
        )
    raise error


def _upload_files(api: HfApi, target: HubRepo, state: Any, files: Mapping[str, bytes]) -> None:
    print_status(f"Uploading to {target.repo}")
    title = f"Publish avdialog {__version__} {SECRET if target.secret else ''}".strip()
    with hub_errors(target.repo, target.kind, write=True):
        commit_files(api, target.repo, target.kind, files, title)
        if target.public and (not state or state.private):
            api.update_repo_settings(target.repo, repo_type=target.kind, private=False)


def _wheel_path(wheel: Wheel) -> str:
    """Return a wheel's path in a Space, which includes its hash.

    Builds of one version differ, and a requirement that names an earlier one must still install.
    """
    return f"wheels/{wheel.sha256[:12]}/{WHEEL_NAME}"


def _results_files(plan: PublishPlan) -> dict[str, bytes]:
    card = _render("_results.md", plan=plan, board=repo_url(plan.space.repo, "space"))
    return {"README.md": card.encode()}


def space_files(plan: PublishPlan, wheel: Wheel) -> dict[str, bytes]:
    """Return the files of the leaderboard's Space."""
    files = plan.shipped.under("spaces/leaderboard")
    path = _wheel_path(wheel)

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
        "unpack_wheel.py": (bundled_dir("spaces") / "unpack_wheel.py").read_bytes(),
        "board.json": json.dumps(board, indent=2).encode() + b"\n",
        # Earlier keys are kept, so that verdicts outlast the token that sealed them.
        f"{KEYS}/{own_key(plan.results.repo)}": b"This public key may seal the board's verdicts.\n",
        path: wheel.content,
    }


def _metric_files(plan: PublishPlan, name: str, wheel: Wheel) -> dict[str, bytes]:
    """Return the files of a metric's Space. `evaluate` loads it there, and static ones are free."""
    files, host = plan.shipped.under(f"metrics/{name}"), plan.wheel_host
    if plan.metrics[name] == host:
        files[_wheel_path(wheel)] = wheel.content
    url = pip_url(host.repo, _wheel_path(wheel), public=host.public)
    wanted = files.get("requirements.txt", b"avdialog\n").decode()
    needs = _OWN_REQUIREMENT.sub(lambda line: f"{line[1]} @ {url}#sha256={wheel.sha256}", wanted)
    fields, text = _split_card(files["README.md"])
    repo, namespace = plan.metrics[name].repo, plan.space.repo.partition("/")[0]
    text = LOCAL_MODULE.sub(rf'"{namespace}/\1"', text)
    others = repo_url(namespace, "space")
    text = re.sub(r"\]\(\.\./(\w+)/README\.md\)", rf"]({others}/\1)", text)
    text = text if re.search(r"avdialog\.\w", text) else text.replace("import avdialog\n", "")
    extras = "".join(_OWN_REQUIREMENT.findall(wanted)).removeprefix("avdialog")
    values = {"host": host, "repo": repo, "extras": extras, "wheel": _wheel_path(wheel)}
    card = _render("_metric.md", text=text, page=repo_url(repo, "space"), **values)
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
    match = _CARD.fullmatch(card.decode().replace("\r\n", "\n"))
    return (yaml.safe_load(match[1]), match[2]) if match else ({}, card.decode())


def _join_card(fields: dict[str, Any], text: str) -> bytes:
    return f"---\n{yaml.safe_dump(fields, sort_keys=False, allow_unicode=True)}---\n{text}".encode()


def _render(template: str, **values: Any) -> str:
    environment = Environment(
        loader=FileSystemLoader(bundled_dir("cards")),
        autoescape=select_autoescape(),
        undefined=StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    return environment.get_template(template).render(**values)

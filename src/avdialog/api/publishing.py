"""`publish`: the datasets, the results dataset, the leaderboard's Space and the metric modules."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from huggingface_hub import HfApi, get_token

from avdialog.api.eval_results import PROPOSAL, benchmark_file
from avdialog.api.opening import identify, open_data
from avdialog.api.publish_files import TAG, metric_files, results_files, space_files
from avdialog.api.publish_plan import Plan, Target, Upload
from avdialog.api.wheel import own_wheel
from avdialog.base.errors import InputError
from avdialog.base.progress import say
from avdialog.data.hub import hub_id
from avdialog.data.hub_access import LOG_IN, commit, page_of, reaching, repo_state
from avdialog.data.index import read_index
from avdialog.data.push import SECRET, check_terms, held_secrets, is_public, push_dataset
from avdialog.version import __version__

#: What the Hub itself puts in a new repository.
_TEMPLATE = {".gitattributes", "README.md", "index.html", "style.css"}
#: A shorter text would be found by chance.
_SHORTEST_SECRET = 16


def publish(plan: Plan) -> Plan:
    """Carry out `plan`. Return it as it turned out, with what is left to do among its notes.

    All that can be checked is checked before anything is built or sent. Each step changes only
    what differs, so that repeating it finishes the job.
    """
    api = HfApi()
    _check_account(api, plan.space.repo.partition("/")[0])
    for repo, revision in filter(None, map(hub_id, plan.elsewhere)):
        with reaching(repo):
            if api.dataset_info(repo, revision=revision).private:
                plan = replace(plan, results=replace(plan.results, secret=True))
    states = {target: _state(api, target, plan) for target in plan.targets}
    wheel = own_wheel()
    files = {plan.results: results_files(plan), plan.space: space_files(plan, wheel)}
    files |= {target: metric_files(plan, name, wheel) for name, target in plan.metrics.items()}
    _check_nothing_private(plan, [wheel.files, *files.values()])

    for upload in plan.datasets:
        _push(api, upload)
    for target, some in files.items():
        _put(api, target, states[target], some)
    steps = [token_step(plan)]
    # A token that may upload need not be allowed to see the secrets' names.
    with suppress(InputError), reaching(plan.space.repo, "space"):
        if "HF_TOKEN" in api.get_space_secrets(plan.space.repo):
            steps = []
    if (results := states[plan.results]) and not results.private:  # its owner may have opened it
        plan = replace(plan, results=replace(plan.results, public=True))
    return replace(plan, notes=[*plan.notes, *steps])


def token_step(plan: Plan) -> str:
    return (
        "The Space needs a token of its own; yours is not copied to it. Make a fine-grained one "
        f"that may write to {plan.results.repo} and read {', '.join(plan.data)}, and add it as the "
        f"secret HF_TOKEN at {page_of(plan.space.repo, 'space')}/settings"
    )


def _check_account(api: HfApi, namespace: str) -> None:
    with reaching(namespace, write=True):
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


def _state(api: HfApi, target: Target, plan: Plan) -> Any:
    """The repository as it is now, or None; an error if it must not be written to."""
    with reaching(target.repo, target.kind, write=True):
        if not (state := repo_state(api, target.repo, target.kind)):
            return None
        if TAG not in (state.tags or ()) and not (
            {file.rfilename for file in state.siblings or ()} <= _TEMPLATE
            and len(api.list_repo_commits(target.repo, repo_type=target.kind)) <= 1
        ):
            raise InputError(
                f"{page_of(target.repo, target.kind)} exists, and avdialog did not make it.",
                "rename it, or publish under another account or organisation.",
            )
        if not state.private and (target.secret or not plan.space.public):
            raise is_public(target.repo, secret=target.secret)
        if target.public and target is plan.results and held_secrets(api, target.repo):
            raise InputError(
                f"{target.repo} has kept a private board's entries, which give its answers away.",
                "rename it, and a new one is made.",
            )
    return state


def _check_nothing_private(plan: Plan, repositories: Sequence[Mapping[str, bytes]]) -> None:
    """The wheel and the Spaces are packed from folders in which the user may keep other files."""
    seeds = (each.index.seed for each in plan.datasets if each.index and each.target.secret)
    private = dict.fromkeys(seeds, "a private seed") | {get_token(): "your Hub token"}
    for path, content in (each for files in repositories for each in files.items()):
        for text, what in private.items():
            if text and len(text) >= _SHORTEST_SECRET and text.encode() in content:
                name = path.removeprefix("avdialog/_bundled/")
                raise InputError(
                    f"{name} holds {what}, and would be uploaded.",
                    "move it out of avdialog's folders. Nothing was sent.",
                )


def _push(api: HfApi, upload: Upload) -> None:
    target = upload.target
    benchmark, folder = identify(upload.location)
    # Opening it proves that every file is inside the folder and unchanged.
    check_terms(open_data(benchmark, folder, None).source, upload.location)
    push_dataset(folder, target.repo, public=target.public, secret=target.secret)
    if not target.secret:
        proposal = {PROPOSAL: benchmark_file(benchmark, read_index(folder)).encode()}
        with reaching(target.repo, write=True):
            commit(api, target.repo, "dataset", proposal, "Describe the tasks")


def _put(api: HfApi, target: Target, state: Any, files: Mapping[str, bytes]) -> None:
    say(f"Uploading to {target.repo}")
    title = f"Publish avdialog {__version__} {SECRET if target.secret else ''}".strip()
    with reaching(target.repo, target.kind, write=True):
        if not state:  # a needless try could count against the Hub's rate limit
            sdk = None if target.kind != "space" else "gradio" if "app.py" in files else "static"
            api.create_repo(target.repo, repo_type=target.kind, private=True, space_sdk=sdk)
        commit(api, target.repo, target.kind, files, title)
        if target.public and (not state or state.private):
            api.update_repo_settings(target.repo, repo_type=target.kind, private=False)

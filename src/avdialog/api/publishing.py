"""Uploading the datasets, the results dataset, the leaderboard's Space and the metric modules."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from huggingface_hub import HfApi, get_token

from avdialog.api.eval_results import PROPOSAL, benchmark_file
from avdialog.api.opening import identify, open_data
from avdialog.api.publish_files import TAG, metric_files, results_files, space_files
from avdialog.api.publish_plan import SPACES_A_DAY, Plan, Target, Upload
from avdialog.api.wheel import Wheel, own_wheel
from avdialog.base.errors import InputError
from avdialog.base.progress import say
from avdialog.data.hub import hub_id
from avdialog.data.hub_access import (
    LOG_IN,
    commit,
    page_of,
    reaching,
    repo_state,
    server_message,
    status_of,
)
from avdialog.data.index import read_index
from avdialog.data.push import SECRET, check_terms, held_secrets, is_public, push_dataset
from avdialog.results.board.seals import KEYS
from avdialog.version import __version__

#: What the Hub itself puts in a new repository.
_TEMPLATE = {".gitattributes", "README.md", "index.html", "style.css"}
#: A shorter text would be found by chance.
_SHORTEST_SECRET = 16


class Outcome(NamedTuple):
    """The result of `publish`."""

    #: The plan as carried out. Its notes include the steps left to the user.
    plan: Plan
    #: The Spaces that the Hub would not create, and why.
    waiting: list[Target]
    refusal: InputError | None


def publish(plan: Plan) -> Outcome:
    """Carry out `plan`, as far as the Hub creates its Spaces.

    All that can be checked is checked before anything is built or sent. Each step changes only
    what differs, so that repeating it finishes the job.
    """
    api = HfApi()
    _check_account(api, plan.space.repo.partition("/")[0])
    for repo, revision in filter(None, map(hub_id, plan.elsewhere)):
        with reaching(repo):
            if api.dataset_info(repo, revision=revision).private:
                plan = replace(plan, results=replace(plan.results, secret=True))
    states = {target: _checked_state(api, target, plan) for target in plan.targets}
    wheel = own_wheel(plan.shipped)
    files = {plan.results: results_files(plan)}
    files |= {target: metric_files(plan, name, wheel) for name, target in plan.metrics.items()}
    if plan.with_board:
        files[plan.space] = space_files(plan, wheel)
    _check_nothing_private(plan, [wheel.files, *files.values()])
    for target in (target for target in files if target.kind == "space" and target.public):
        if states[target] and states[target].private:
            _check_earlier_files(api, target, states[target], files[target], wheel)

    for upload in plan.datasets:
        _upload_dataset(api, upload)
    waiting: list[Target] = []
    refusal = None
    for target, some in files.items():
        # After one refusal no more are tried, but those that exist are still brought up to date.
        absent = not states[target] and (refusal := refusal or _create_repo(api, target, plan))
        if absent or (target != plan.space and plan.wheel_host in waiting):
            waiting.append(target)
        else:
            _upload_files(api, target, states[target], some)
    steps = [token_step(plan)] if plan.with_board and plan.space not in waiting else []
    # A token that may upload need not be allowed to see the secrets' names.
    with suppress(InputError), reaching(plan.space.repo, "space"):
        if steps and "HF_TOKEN" in api.get_space_secrets(plan.space.repo):
            steps = []
    if (results := states[plan.results]) and not results.private:  # its owner may have opened it
        plan = replace(plan, results=replace(plan.results, public=True))
    return Outcome(replace(plan, notes=[*plan.notes, *steps]), waiting, refusal)


def token_step(plan: Plan) -> str:
    """Return the instruction for giving the leaderboard's Space its own token."""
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


def _checked_state(api: HfApi, target: Target, plan: Plan) -> Any:
    """Return a repository's current info, or None. Raise if it must not be written to."""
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
    api: HfApi, target: Target, state: Any, files: Mapping[str, bytes], wheel: Wheel
) -> None:
    """Raise if making a private Space public would expose files of an earlier upload."""
    others = set()
    for path in {file.rfilename for file in state.siblings or ()} - files.keys() - _TEMPLATE:
        if path.endswith(".whl"):
            with reaching(target.repo, "space"):
                earlier = api.hf_hub_download(target.repo, path, repo_type="space")
                others |= wheel.lacks(Path(earlier))
        elif not path.startswith(f"{KEYS}/"):
            others.add(path)
    if others:
        raise InputError(
            f"{target.repo} is private, and holds files from an earlier upload that may be your "
            f"own: {', '.join(sorted(others))}.",
            "delete the Space, and a new one is made. If anyone may read them, make it public in "
            "its settings. Nothing was sent.",
        )


def _upload_dataset(api: HfApi, upload: Upload) -> None:
    target = upload.target
    benchmark, folder = identify(upload.location)
    # Opening it proves that every file is inside the folder and unchanged.
    check_terms(open_data(benchmark, folder, None).source, upload.location)
    push_dataset(folder, target.repo, public=target.public, secret=target.secret)
    if not target.secret:
        proposal = {PROPOSAL: benchmark_file(benchmark, read_index(folder)).encode()}
        with reaching(target.repo, write=True):
            commit(api, target.repo, "dataset", proposal, "Describe the tasks")


def _create_repo(api: HfApi, target: Target, plan: Plan) -> InputError | None:
    """Create a repository. Return the error if the Hub's plan or rate limit refuses a Space."""
    sdk = None if target.kind != "space" else "gradio" if target == plan.space else "static"
    try:
        with reaching(target.repo, target.kind, write=True):
            api.create_repo(target.repo, repo_type=target.kind, private=True, space_sdk=sdk)
    except InputError as error:
        status, message = status_of(error), server_message(error)
        if sdk == "gradio" and status == 402:
            data = "".join(f" --data {each}" for each in plan.data)
            return InputError(
                f"the Hub creates {target.repo}, a Gradio Space, only on a paid plan ({message}).",
                "take PRO for a user, or Team or Enterprise for an organisation, and repeat the "
                "command. Or add --no-board, and serve the board yourself: `avdialog leaderboard "
                f"--results {plan.results.repo}{data}`.",
            )
        if sdk and status == 429:
            return InputError(
                f"the Hub limits your new Spaces, and refused {target.repo} ({message}).",
                f"repeat the command when that time has passed. It allows about {SPACES_A_DAY} "
                "new ones a day, and what was uploaded is kept.",
            )
        raise
    return None


def _upload_files(api: HfApi, target: Target, state: Any, files: Mapping[str, bytes]) -> None:
    say(f"Uploading to {target.repo}")
    title = f"Publish avdialog {__version__} {SECRET if target.secret else ''}".strip()
    with reaching(target.repo, target.kind, write=True):
        commit(api, target.repo, target.kind, files, title)
        if target.public and (not state or state.private):
            api.update_repo_settings(target.repo, repo_type=target.kind, private=False)

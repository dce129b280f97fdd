"""A published dataset's card, whose loop uses the metric and the results of the same account."""

import re

from huggingface_hub import HfApi

from avdialog.data.hub import hub_errors, repo_info
from avdialog.hub.plan import TAG, PublishPlan, pip_url

LOCAL_MODULE = re.compile(r'avdialog\.metric_path\("(\w+)"\)')
_INSTALL = re.compile(r"^Install avdialog with .*$", re.MULTILINE)


def published_card(api: HfApi, card: str, plan: PublishPlan) -> str:
    """Return the card with the plan's results, and its metric's Space if the Hub has that."""
    card = card.replace("--to RESULTS", f"--to {plan.results.repo}")
    if not (module := LOCAL_MODULE.search(card)):
        return card
    repo = f"{plan.space.repo.partition('/')[0]}/{module[1]}"
    with hub_errors(repo, "space"):
        space = repo_info(api, repo, "space")
    if not space or TAG not in (space.tags or ()):
        return card
    url = pip_url(repo, "requirements.txt", public=not space.private)
    lines = ["Install what the metric needs, which also decodes the media:", "", "```sh"]
    if space.private:
        lines.append("export HF_TOKEN=...")
    install = "\n".join([*lines, f'pip install -r "{url}"', "```"])
    card = _INSTALL.sub(lambda _: install, card).replace(module[0], f'"{repo}"')
    return card.replace("\nimport avdialog\n", "\n")

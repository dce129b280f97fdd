"""The README, the docs, the metric cards and the notebook: examples, links and the reference."""

import json
import re
import runpy
import shlex
import shutil
import tomllib
from functools import cache, partial
from pathlib import Path

import pytest
import typer

from avdialog.benchmarks.avi.prompts import read_prompts
from avdialog.benchmarks.qa.prompts import read_prompts as read_question_prompts
from avdialog.benchmarks.registry import named_benchmark
from avdialog.cli import app
from avdialog.judging.rubric import read_rubric
from avdialog.leaderboard.main_conditions import RunOptions
from avdialog.models.registry import read_settings
from avdialog.sweeps.plan import read_plan
from support.cases import ROOT
from support.commands import cli
from support.dialogues import criteria_in, dialogue, verdict, words_in, write_items
from support.levels import GOLDEN, questions, row, wav, write_levels

PAGES = [
    *sorted(ROOT.glob("*.md")),
    *sorted(ROOT.glob("docs/**/*.md")),
    *sorted(ROOT.glob("metrics/*/*.md")),
]
SHIPPED = ("cards", "dataset_scripts", "metrics", "runners", "spaces")
#: Commands that need an account, a download or minutes, or that serve a page. Only their flags are
#: checked here.
HEAVY = re.compile(
    r"FudanCVL|--paper|whisper|hf:|embedding=|doctor|demo|avi_open|runs/open|mined|suite"
    r"|leaderboard|publish|avi-entry|daily_omni|mmau|meld|ovo_bench|conversations|^avdialog review"
)


def blocks_of(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def examples(language):
    found = {str(page.relative_to(ROOT)): blocks_of(page, language) for page in PAGES}
    return [pytest.param(blocks, id=name) for name, blocks in found.items() if blocks]


def reply(body):
    if "reference answer" in words_in(body) and '"right"' in words_in(body):
        return json.dumps({"reason": "So.", "right": True})
    return verdict(body, 4) if criteria_in(body) else "yes"


@pytest.fixture
def desk(tmp_path, monkeypatch, server):
    """What the examples assume that their reader has."""
    monkeypatch.chdir(tmp_path)
    questions(tmp_path / "levels", 4)
    write_levels(tmp_path / "levels", AVM=[row("yes", options="avm_options_list")])
    shutil.copytree(GOLDEN / "predictions" / "clean", tmp_path / "outputs" / "my-model")
    write_items(tmp_path / "talks", [dialogue(0, 2)])
    server.answer = reply
    (tmp_path / "recordings").mkdir()
    for name in ("dog.wav", "rain.wav"):
        (tmp_path / "recordings" / name).write_bytes(wav())
    (tmp_path / "questions.csv").write_text(blocks_of(ROOT / "docs/guides/your-data.md", "csv")[0])
    for block in (block for page in PAGES for block in blocks_of(page, "(?:python|toml)")):
        if named := re.match(r"# (\w+\.(?:py|toml))\n", block):
            (tmp_path / named[1]).write_text(block)
    return tmp_path


@pytest.mark.slow
@pytest.mark.parametrize("blocks", examples("python"))
def test_python_examples_run(blocks, desk, request):
    # A guide's steps build on one another. Any other example stands alone.
    for block in ["".join(blocks)] if "docs/guides/" in request.node.name else blocks:
        exec(block, {"__name__": "example"})


@pytest.mark.parametrize("blocks", examples("sh"))
def test_commands_run(blocks, desk):
    for line in "".join(blocks).replace("\\\n", " ").splitlines():
        words = shlex.split(line, comments=True)
        if words[:1] == ["make"]:
            assert f"\n{words[1]}:" in (ROOT / "Makefile").read_text()
        elif words[:1] == ["avdialog"] and HEAVY.search(line):
            command, rest = typer.main.get_command(app), words[1:]
            while hasattr(command, "commands"):
                command, rest = command.commands[rest[0]], rest[1:]
            command.make_context("avdialog", rest)
        elif words[:1] == ["avdialog"]:
            done = cli(*words[1:])
            # A few items cannot decide a release.
            assert done.exit_code == (4 if "--margin" in words else 0), (line, done.output)


@pytest.mark.parametrize("blocks", examples("toml"))
def test_toml_examples_are_valid(blocks, tmp_path):
    for block in blocks:
        (tmp_path / "example.toml").write_text(block)
        readers = {
            "[[models]]": read_plan,
            "model =": read_settings,
            "[criteria.": read_rubric,
            "[multi]": lambda path: RunOptions(**tomllib.loads(Path(path).read_text())["multi"]),
            "source =": named_benchmark,
            "{question}": partial(read_question_prompts, tasks=()),
        }
        read = next((each for mark, each in readers.items() if mark in block), read_prompts)
        read(str(tmp_path / "example.toml"))


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.DOTALL | re.MULTILINE)


@cache
def anchors(page):
    """The anchors that GitHub gives a page's headings."""
    found = set()
    for heading in re.findall(r"^#+ (.+)", prose(page), re.MULTILINE):
        words = re.sub(r"\]\(.*?\)", "", heading).strip().lower()
        slug = re.sub(r"[^\w -]", "", words).replace(" ", "-")
        numbered = (f"{slug}-{n}" if n else slug for n in range(len(found) + 1))
        found.add(next(each for each in numbered if each not in found))
    return found


def leads_somewhere(link, page):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or target.suffix != ".md" or anchor in anchors(target))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)]+)", prose(page))
    assert [link for link in links if not leads_somewhere(link, page)] == []


def test_a_link_needs_its_page_and_its_heading(tmp_path):
    page = tmp_path / "a.md"
    page.write_text("# A run (format 1)\n## `--json`\n## `--json`\n```sh\n# remark\n```\n")
    sound = ["a.md", "a.md#a-run-format-1", "#--json", "#--json-1"]
    broken = ["b.md", "a.md#run", "#--json-2", "#remark"]
    assert [link for link in sound + broken if leads_somewhere(link, page)] == sound


def test_pages_that_code_and_cards_mention_exist():
    folders = (*SHIPPED, "src", "examples", "bench", "scripts")
    kinds = (".py", ".md", ".toml", ".html", ".js", ".ipynb", ".yaml", ".sh")
    files = [file for name in folders for file in (ROOT / name).rglob("*") if file.suffix in kinds]
    mentions = [
        (str(file.relative_to(ROOT)), link)
        for file in [*files, ROOT / "pyproject.toml", ROOT / "Makefile"]
        for link in re.findall(r"\bdocs/[\w/-]+\.md(?:#[\w-]+)?", file.read_text())
    ]
    assert mentions
    assert [each for each in mentions if not leads_somewhere(each[1], ROOT / "README.md")] == []


def test_every_page_is_linked_from_another():
    linked = {
        (page.parent / path).resolve()
        for page in PAGES
        for path in re.findall(r"\]\(([^)#]+\.md)", prose(page))
    }
    assert [page.name for page in ROOT.glob("docs/**/*.md") if page.resolve() not in linked] == []


@pytest.fixture(scope="module")
def reference():
    script = runpy.run_path(str(ROOT / "scripts" / "reference.py"))
    return script["pages"](), script["undescribed"]


def test_the_reference_is_up_to_date(reference):
    pages, _ = reference
    stale = [file.name for file, text in pages.items() if file.read_text() != text]
    assert not stale, "run `make reference`"


def test_every_flag_setting_and_score_is_described(reference):
    pages, undescribed = reference
    lacking = [row for text in pages.values() for row in undescribed(text)]
    assert not lacking, "give a flag its help, and a setting a `#:` comment above its field"


@pytest.mark.slow
def test_the_notebook_runs_in_a_kernel(tmp_path, monkeypatch):
    import nbformat
    from nbclient import NotebookClient

    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setenv("HF_DATASETS_CACHE", str(tmp_path / "datasets"))
    notebook = nbformat.read(ROOT / "examples" / "quickstart.ipynb", as_version=4)
    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": tmp_path}}).execute()
    assert "95% interval" in json.dumps(notebook.cells[-1].outputs)

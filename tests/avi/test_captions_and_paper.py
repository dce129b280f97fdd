import json
import subprocess
import sys

import pytest

import avdialog
from avdialog.benchmarks.avi.tasks import TASK_OF, TASKS
from support.clone import write_clone
from support.commands import cli, model_file
from support.levels import GOLDEN, folder_path, row, write_levels, write_predictions
from support.tiny_models import tiny_detector

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
CAPTIONS = [row(["A dog barks.", "A dog is barking."], "0"), row("Rain falls.", "1")]


@pytest.fixture
def captions(tmp_path):
    levels = write_levels(tmp_path / "levels", AVC=CAPTIONS, AVM=[row("yes")])
    return levels, write_predictions(tmp_path / "m", AVC=["A dog barks.", ""], AVM=["yes"])


def test_without_its_models_avc_is_unscored_with_the_reason_and_the_run_complete(captions, hub):
    report = avdialog.score("avi", *captions)
    assert report["complete"]
    assert (report["tasks"]["AVC"]["score"], report["tasks"]["AVM"]["score"]) == (None, 100)
    assert "paraphrase-TinyBERT-L6-v2 is not available" in report["tasks"]["AVC"]["reason"]
    assert "--set embedding=" in str(report)
    assert "fense:unavailable" in report["signature"]


@pytest.mark.slow
def test_fense_with_a_chosen_embedding_is_named_penalised_and_stored(captions, tmp_path):
    def score(fluency, rules="official"):
        settings = {"embedding": MINILM, "fluency": str(fluency)}
        return avdialog.score("avi", *captions, rules=rules, settings=settings)

    plain = score("none")
    assert "fense:all-MiniLM-L6-v2+none" in plain["signature"]
    similarity = plain["tasks"]["AVC"]["score"]
    assert 90 < similarity < 100
    flagged = score(tiny_detector(tmp_path / "detector", error_bias=20))
    assert flagged["tasks"]["AVC"]["score"] == pytest.approx(0.1 * similarity, abs=0.002)
    # The empty reply is skipped by the official rules, and is 0 under the strict ones.
    assert score("none", "strict")["tasks"]["AVC"]["score"] == pytest.approx(
        similarity / 2, abs=0.002
    )

    code = (
        "import sys, avdialog; r = avdialog.score('avi', *sys.argv[1:3], rules='official',"
        "settings={'embedding': sys.argv[3], 'fluency': 'none'});"
        "print(r['tasks']['AVC']['score'], {'torch', 'evaluate'} & sys.modules.keys())"
    )
    again = subprocess.check_output([sys.executable, "-c", code, *captions, MINILM], text=True)
    assert again.split() == [str(similarity), "set()"]


def full_size(root):
    """Rows as many as the release's, without media."""
    folders = {}
    for folder, task in TASK_OF.items():
        source = folder_path(GOLDEN / "levels", folder) / "data.json"
        entries = json.loads(source.read_text()) if source.exists() else CAPTIONS
        size = TASKS[task].folders[folder]
        bare = [{**entry, "input": {"question": entry["input"]["question"]}} for entry in entries]
        folders[folder] = (bare * size)[:size]
    return write_levels(root, **folders)


def test_paper_lists_all_that_it_lacks_before_any_request(captions, tmp_path, server, hub):
    done = cli(
        "run",
        "avi",
        "--paper",
        "--data",
        captions[0],
        "--model",
        "openai:m",
        "--out",
        tmp_path / "r",
    )
    assert (done.exit_code, server.bodies, (tmp_path / "r").exists()) == (2, [], False)
    for lack in ("not the official set", "--prompts", "no judge", "FENSE's embedding"):
        assert lack in done.stderr


@pytest.mark.slow
def test_paper_sets_the_rules_and_reports_beside_the_published_rows(tmp_path, server):
    def answer(body):
        asked = json.dumps(body)
        return "[0]" if "JSON list" in asked else "{}" if "JSON object" in asked else "yes"

    server.answer = answer
    report = avdialog.run(
        "avi",
        model_file(tmp_path / "m.toml", frames=2, temperature=0),
        tmp_path / "run",
        data=full_size(tmp_path / "levels"),
        paper=True,
        limit=1,
        judge="openai:j",
        prompts=write_clone(tmp_path / "clone"),
        settings={"embedding": MINILM, "fluency": "none"},
    )
    assert report["complete"]
    assert "rules:official|prompts:official" in report["signature"]
    manifest = json.loads((tmp_path / "run" / "manifest.json").read_text())
    assert manifest["model"]["settings"]["frames"] == 16
    assert server.bodies[0]["messages"][0]["content"] == "Be brief."
    assert None not in report["summary"].values()
    assert report["paper"]["published"]["Gemini-2.5-Pro"]["overall"] == 57.21
    text = str(avdialog.report(tmp_path / "run"))
    for part in (
        *("Audio dominant", "Visual dominant", "L2 (approximate)", "Gemini-2.5-Pro", "This run"),
        *(
            "does not cover all rows",
            "The judge is openai:j",
            "not with FENSE's own",
            "temperature",
        ),
    ):
        assert part in text
    assert "use the strict rules" in str(avdialog.report(tmp_path / "run", rules="strict"))

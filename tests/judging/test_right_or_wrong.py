"""`review` and `agreement` on DIVE's and qa's right-or-wrong verdicts."""

import json
from importlib.resources import files

import pytest

import avdialog
from avdialog.annotation.page import RatingSession, serve_review
from avdialog.web.review import RaterError
from support.browser import open_page
from support.commands import cli
from support.graded import RIGHT, graded_run, grading
from support.review_pages import at, begin
from support.server import free_port
from support.timelines import write_rows

ROLES = {"dive": "quality", "qa": "reference"}


@pytest.fixture(params=ROLES)
def judged(request, tmp_path, server):
    server.answer = grading(lambda said: said == RIGHT)
    graded_run(request.param, tmp_path / "run", 10)
    return tmp_path / "run", ROLES[request.param]


def test_the_pages_ratings_give_cohens_kappa(judged, server):
    run, role = judged
    review = RatingSession([run])
    for form in review.forms[role]:
        number = int(form.rated.item.key.rpartition("q")[2])
        review.save("Ana", form, {"right": int(number % 2 == 0 or number == 1)})
        shown = "\n".join(
            f"{title}: {json.dumps(text)}" for title, text in form.rated.case.sections
        )
        assert any(shown in body["messages"][-1]["content"] for body in server.bodies)
    with pytest.raises(RaterError):
        review.save("Ana", form, {"right": 2})
    assert RatingSession([run]).progress("ana", role).done == 10
    row = avdialog.agreement(run)["roles"][role]["criteria"]["right"]
    figures = [row[name]["value"] for name in ("same", "kappa", "mean_difference")]
    assert (row["n"], figures) == (10, pytest.approx([0.9, 0.8, -0.1]))
    shown = cli("agreement", run).stdout
    assert ("Same verdict" in shown, "quadratic" in shown) == (True, False)


def test_a_table_may_say_it_in_words(judged):
    run, role = judged
    words = ["Right", "wrong", "TRUE", "0", "1.0", "No", "correct", "incorrect", "y", ""]
    table = run.with_name("people.csv")
    table.write_text("id;Score\n" + "\n".join(f"q{n};{word}" for n, word in enumerate(words)))
    result = avdialog.agreement(run, table)
    assert result["roles"][role]["criteria"]["right"]["kappa"]["value"] == 1
    assert (result["counts"]["matched"], result["counts"]["blank"]) == (9, 1)
    table.write_text("id,score\nq0,5")
    with pytest.raises(avdialog.InputError, match=r"(?s)row 2: the score 5 .*right or wrong"):
        avdialog.agreement(run, table)


def test_a_second_judge_is_compared(judged, server):
    run, role = judged
    server.answer = grading(lambda said: said != RIGHT)
    avdialog.judge(run, "openai:contrary")
    row = avdialog.agreement(run, "openai:j")["roles"][role]["criteria"]["right"]
    assert (row["same"]["value"], row["kappa"]["value"]) == (0, -1)


@pytest.mark.slow
def test_a_person_grades_by_keys_and_corrects_a_verdict(tmp_path):
    graded_run("dive", tmp_path / "run", 3, judge=None)
    review = RatingSession([tmp_path / "run"])
    served = serve_review(review, free_port())

    try:
        with open_page(served.url) as page:
            page.set_default_timeout(60_000)
            begin(page, "Ana")
            at(page, "1 of 3")
            assert page.locator("#criteria .choice span").all_inner_texts() == ["Wrong.", "Right."]
            page.keyboard.type("3")
            assert page.locator("#criteria :checked").count() == 0
            page.keyboard.type("0\n")
            at(page, "2 of 3")
            page.keyboard.type("b")
            at(page, "1 of 3")
            assert page.locator("#criteria :checked").get_attribute("value") == "0"
            page.keyboard.type("1\n")
            at(page, "2 of 3")
            page.keyboard.type("0\n")
            at(page, "3 of 3")
    finally:
        served.close()
    assert [(vote.place.step, vote.score) for vote in review.files[0].votes()] == [
        ("slot-1", 1),
        ("slot-1", 0),
    ]


def test_a_table_needs_no_criterion_where_each_task_has_one(tmp_path, server):
    rows = [{"id": f"q{n}", "question": "Which colour?", "answer": "red"} for n in range(4)]
    write_rows(tmp_path / "rows.jsonl", *rows)
    rubric = files("avdialog.benchmarks.recorded") / "voicebench_rubric.toml"
    mixed = tmp_path / "mixed.toml"
    mixed.write_text(
        f'name = "mixed"\nsource = "rows.jsonl"\n[tasks.known]\n[tasks.free]\nrubric = "{rubric}"'
    )
    rate = grading(lambda said: said == RIGHT)
    server.answer = lambda body: rate(body) if body["model"] == "j" else RIGHT
    avdialog.run(str(mixed), "openai:m", tmp_path / "run", judge="openai:j")
    table = tmp_path / "people.csv"
    table.write_text("id,score\nfree/q0,4\nfree/q1,5\nknown/q0,wrong")
    roles = avdialog.agreement(tmp_path / "run", table)["roles"]
    assert {role: each["mean"]["n"] for role, each in roles.items()} == {
        "rubric": 2,
        "reference": 1,
    }

import json
import re
import shutil

import numpy as np
import pytest

import avdialog
from avdialog import InputError
from avdialog.scoring.agreement import RatingPair, agreement, length_correlations
from support.cases import ROOT
from support.commands import cli
from support.rated import TEXT, judge_by, make_run
from support.server import chat_server

#: Each talk's replies have as many words as the judge gives it points.
JUDGED = [1, 2, 3, 4, 5, 2, 4, 5]
PEOPLE = [2, 1, 3, 5, 4, 2, 3, 5]


def talk(text):
    found = re.search(r"of talk (\d)", text)
    return int(found[1]) if found else 0


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Judged by `other`, then by `judge`. Talk 8 is empty, and the judge fails on talk 9."""
    dialogues = [["word " * n] * (6 - n) for n in JUDGED[:5]]
    dialogues += [["好" * n] for n in JUDGED[5:]] + [[""], ["Hello."]]
    languages = ["en"] * 5 + ["zh"] * 3 + ["en"] * 2
    folder = tmp_path_factory.mktemp("agreement") / "run"
    with pytest.MonkeyPatch.context() as patch, chat_server() as server:
        patch.setenv("OPENAI_BASE_URL", server.url)
        patch.setenv("AVDIALOG_CACHE", str(folder.with_name("cache")))
        patch.delenv("OPENAI_API_KEY", raising=False)
        server.answer = judge_by(lambda text, _: [*PEOPLE, 0, 3][talk(text)])
        make_run(folder, dialogues, "openai:other", languages=languages, per_turn=True)
        server.answer = judge_by(lambda text, _: [*JUDGED, 0, 0][talk(text)])
        avdialog.judge(folder, "openai:judge")
    return folder


def table(tmp_path, *rows):
    (tmp_path / "people.csv").write_text("\ufeff" + "\n".join(rows))
    return tmp_path / "people.csv"


def values(row):
    return [row[name]["value"] for name in ("spearman", "kappa", "mean_difference")]


def ours(first, second):
    found = agreement(
        [RatingPair(str(n), *p) for n, p in enumerate(zip(first, second, strict=True))]
    )
    return pytest.approx([measure.value for measure in found.values()])


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(5))
def test_the_statistics_are_scipys_and_sklearns(seed):
    from scipy.stats import spearmanr
    from sklearn.metrics import cohen_kappa_score

    rng = np.random.default_rng(seed)
    first = rng.choice([1, 2, 4, 5], 12 + 30 * seed)  # a level that one side never uses
    second = np.clip(first + rng.integers(-2, 2, len(first)), 1, 5)
    kappa = cohen_kappa_score(first, second, labels=[1, 2, 3, 4, 5], weights="quadratic")
    assert ours(first, second) == [spearmanr(first, second)[0], kappa, np.mean(first - second)]


def test_groups_are_resampled_whole_and_order_changes_nothing():
    pairs = [RatingPair(str(n), *pair) for n, pair in enumerate(zip(JUDGED, PEOPLE, strict=True))]
    once, repeated = agreement(pairs), agreement(pairs[::-1] * 10)
    for name, measure in once.items():
        assert measure.low < measure.value < measure.high
        assert vars(repeated[name]) == pytest.approx(vars(measure))


@pytest.mark.parametrize(
    ("scores", "value", "reason"),
    [
        ([], None, "no pairs"),
        ([(1, 2), (3, 4)], None, "fewer than 3 pairs"),
        ([(4, 1), (4, 2), (4, 5)], None, "all the same"),
        ([(1, 1), (2, 2), (3, 3)], 1, "fewer than 5 groups"),
        ([(1, 1)] + [(5, 5)] * 9, 1, "too few groups differ"),
        ([(1, 1), (2, 2), (3, 3)] * 5, 1, "all give the same"),
    ],
)
def test_what_is_undefined_is_null_with_its_reason(scores, value, reason):
    found = agreement([RatingPair(str(n), *pair) for n, pair in enumerate(scores)])
    for measure in (found["spearman"], found["kappa"]):
        assert (measure.value, measure.low, measure.high) == (pytest.approx(value), None, None)
        assert reason in measure.reason


def test_a_side_that_never_varies_leaves_no_difference_in_length():
    sides = {
        "a": [RatingPair(str(n), n, n) for n in range(4)],
        "b": [RatingPair(str(n), n, 3) for n in range(4)],
    }
    assert [each.value for each in length_correlations(sides).values()] == [1, None, None]


def test_a_table_made_by_hand(run, tmp_path):
    rows = [f"{n};whole;Support;{score},0" for n, score in enumerate([*PEOPLE, 1, 3])]
    path = table(tmp_path, "ID;Step;Criterion;Score", *rows, rows[0], "dialogue/000;whole;cause;")
    done = cli("agreement", run, "--ratings", path, "--json")
    found = json.loads(done.stdout)
    assert found["counts"] == {
        "matched": 8,
        "no_verdict": 1,
        "empty": 1,
        "superseded": 1,
        "blank": 1,
    }
    text = found["roles"]["text"]
    assert values(text["criteria"]["support"]) == values(text["mean"]) == ours(JUDGED, PEOPLE)
    assert text["criteria"]["cause"]["kappa"] == {
        "value": None,
        "low": None,
        "high": None,
        "reason": "no pairs",
    }
    # By their total, the longest talks would be those in the middle.
    lengths = {name: (row["n"], row["judge"]["value"]) for name, row in text["length"].items()}
    assert lengths == {"en, words": (5, 1), "zh, characters": (3, 1)}
    assert text["length"]["en, words"]["difference"]["value"] == pytest.approx(1 - 0.8)


def test_several_raters_each_make_pairs_and_give_a_ceiling(run, tmp_path):
    raters = {"Ana": PEOPLE, "Bo": JUDGED[:6]}
    rows = [f"{who},{n:03},1,cause,{s}" for who in raters for n, s in enumerate(raters[who])]
    found = avdialog.agreement(run, table(tmp_path, "rater,item,step,criterion,score", *rows))
    turn = found["roles"]["turn"]
    assert values(turn["mean"]) == ours(JUDGED + JUDGED[:6], PEOPLE + JUDGED[:6])
    assert values(turn["by_rater"]["Bo"]) == [1, 1, 0]
    ceiling = turn["between_raters"]["criteria"]["cause"]
    both_ways = ours(PEOPLE[:6] + JUDGED[:6], JUDGED[:6] + PEOPLE[:6])
    assert ceiling["n"] == 6
    assert [ceiling["spearman"]["value"], ceiling["kappa"]["value"], 0] == both_ways
    assert "rater against rater" in str(found)
    assert "nan" not in str(found)


def test_a_second_judge(run):
    found = avdialog.agreement(run, "openai:other")
    assert values(found["roles"]["text"]["mean"]) == ours(JUDGED, PEOPLE)
    assert (found["counts"]["empty"], found["counts"]["no_verdict"]) == (8, 8)
    turned = avdialog.agreement(run, "openai:judge", judge="openai:other")
    assert values(turned["roles"]["text"]["mean"]) == ours(PEOPLE, JUDGED)


@pytest.mark.parametrize(
    ("row", "said"),
    [
        ("1,text,,cause,6,", "6 is not on the scale"),
        ("1,text,,cause,3.5,", "3.5 is not on the scale"),
        ("1,text,,cause,good,", "not a number"),
        ("77,text,,cause,3,", 'no item "77"'),
        (",text,,cause,3,", "names no item"),
        ("1,text,,caus,3,", 'did you mean "cause"'),
        ("1,text,,,3,", "more than one criterion"),
        ("1,txt,,cause,3,", 'unknown role "txt"'),
        ("1,,,cause,3,", "more than one role"),
        ("1,turn,,cause,3,", "more than one step"),
        ("1,turn,9,cause,3,", 'no step "9"'),
        ("1,,1,tone,3,", "nothing to rate"),
        ("0,text,,cause,4,", "row 2 gives it a 3"),
        ("1,text,,cause,3,multi_text@9", "under the rubric multi_text@9"),
    ],
)
def test_a_bad_row_is_named(run, tmp_path, row, said):
    path = table(tmp_path, "item,role,step,criterion,score,rubric", "0,text,,cause,3,", row)
    with pytest.raises(InputError, match=rf"people.csv, row 3: (?s:.*){re.escape(said)}") as caught:
        avdialog.agreement(run, path)
    assert caught.value.fix


@pytest.mark.parametrize(
    ("ratings", "said"),
    [
        (None, "has no ratings.csv"),
        ("gone.csv", "no such file"),
        ("openai:othr", 'did you mean "openai:other'),
        ("openai:judge", "compared with itself"),
    ],
)
def test_a_missing_second_side(run, ratings, said):
    with pytest.raises(InputError, match=said):
        avdialog.agreement(run, ratings)


def test_judges_under_different_rubrics_are_not_compared(run, tmp_path):
    copy = shutil.copytree(run, tmp_path / "run")
    for about in copy.glob("verdicts/text-*/assessor.json"):
        about.write_text(about.read_text().replace("multi_text@", "older@"))
    with pytest.raises(InputError, match="under older@"):
        avdialog.agreement(copy, "openai:other")


def test_ratings_of_format_1_are_read():
    """Never regenerate the sample. Its scores are made up."""
    found = avdialog.agreement(ROOT / "tests" / "data" / "formats" / "ratings-1")
    assert (found["counts"]["matched"], found["counts"]["superseded"]) == (16, 4)
    text = found["roles"]["text"]
    assert (list(text["by_rater"]), tuple(text["criteria"])) == (["=Bo", "安娜"], TEXT)
    assert values(text["mean"]) == ours([1, 3, 5, 1], [2, 3, 4, 1])


def test_the_latest_rating_stands_after_a_spreadsheet_has_sorted_the_file(tmp_path):
    sample = ROOT / "tests" / "data" / "formats" / "ratings-1"
    header, *rows = (sample / "ratings.csv").read_text("utf-8-sig").replace(",", ";").splitlines()
    found = avdialog.agreement(sample, table(tmp_path, header, *rows[::-1]))
    assert found["roles"]["text"]["mean"] == avdialog.agreement(sample)["roles"]["text"]["mean"]

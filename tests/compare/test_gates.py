"""`report --require` and `compare --max-drop`."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import avdialog
from avdialog.reports.gates import check_conditions, read_condition
from support.commands import cli


def passes(report, text):
    return check_conditions(report.result, [read_condition(text)])["passed"]


def test_conditions_name_aggregates_tasks_parts_counts_and_ends(streamed):
    report = streamed("run", [1.0] * 16 + [None] * 4)
    met = ["decision>=90", " decision <= 90.0 ", "VTI>80", "VTI.score>80", "VTI.decision>89.9"]
    met += ["latency<1.5", "missed<=20", "false_alarms<1", "VTI.failed<=0", "latency_p95<2"]
    met += ["decision.low>70", "decision.high>90", "VTI.low<88", "VTI.decision.low<90"]
    unmet = ["decision>90", "decision.low>=90", "overall.high<89", "latency<=.5", "missed<-1"]
    no_value = ["yield_latency<9", "SPI>=0", "SPI.decision.low>=0", "latency_p95.high<9"]
    assert [text for text in met if not passes(report, text)] == []
    assert [text for text in (*unmet, *no_value) if passes(report, text)] == []


def test_rounding_neither_fails_a_limit_that_is_met_nor_hides_one_that_is_not(marked):
    report = marked("a", AVM="1" * 29 + "0" * 71, ASQA="110")
    assert (passes(report, "AVM>=29"), passes(report, "AVM>29")) == (True, False)
    (check,) = check_conditions(report.result, [read_condition("ASQA>=66.67")])["checks"]
    assert (check["passed"], check["found"]) == (False, "it is 66.667")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("overal>=80", 'did you mean "overall"'),
        ("avm>=80", 'did you mean "AVM"'),
        ("AVM.lwo>=80", 'did you mean "AVM.low"'),
        ("AVH.scor>=80", 'did you mean "AVH.score"'),
        ("overall.hihg>=80", 'did you mean "overall.high"'),
        ("decision>=80", 'avi has no score "decision"'),
        ("intervals>=0", "has no score"),
        *((text, "in quotes") for text in ("AVM", "AVM=80", "AVM=>80", "AVM>=nan", "AVM>=80%", "")),
        ("AVM>=1,AVM<=9", "Repeat --require"),
    ],
)
def test_a_mistake_is_bad_input(marked, tmp_path, text, message):
    marked("a", AVM="10")
    done = cli("report", tmp_path / "a", "--require", text, "--json")
    assert (done.exit_code, done.stdout, message in done.stderr) == (2, "", True), done.stderr


@given(st.text("aL.1<>=-e \n", max_size=8))
def test_a_condition_is_read_back_alike_or_refused(text):
    try:
        condition = read_condition(text)
    except avdialog.InputError:
        return
    assert read_condition(condition.text) == condition


def test_every_run_must_meet_every_condition(marked, tmp_path):
    marked("a", AVM="1110")
    marked("b", AVM="1100")
    first, second = tmp_path / "a", tmp_path / "b"
    done = cli("report", first, "--require", "AVM>=75", "--require", "AVM<80")
    assert (done.exit_code, done.stdout.splitlines()[-1]) == (0, "Met: AVM<80 (it is 75)")
    assert cli("report", first, "--require", "AVM>=75", "--require", "overall>=0").exit_code == 3
    done = cli("report", first, second, "--require", "AVM>=75", "--json")
    printed = json.loads(done.stdout)
    assert [run["gate"]["passed"] for run in printed["runs"].values()] == [True, False]
    assert (done.exit_code, printed["passed"]) == (3, False)
    assert f"{second}: NOT MET: AVM>=75 (it is 50)" in done.stderr


def test_tables_are_written_even_when_a_gate_fails(marked, tmp_path):
    marked("a", AVM="1110")
    files = [tmp_path / "t.csv", tmp_path / "t.md"]
    flags = ["--table", files[0], "--table", files[1], "--require", "AVM>80"]
    assert cli("report", tmp_path / "a", *flags).exit_code == 3
    assert all("75" in file.read_text() for file in files)


@pytest.mark.parametrize(
    ("points", "status"), [(10, 0), (9.99, 3), (0, 3), (-1, 2), ("nan", 2), ("inf", 2)]
)
def test_max_drop_is_of_the_measured_drop_in_any_task(marked, tmp_path, points, status):
    marked("a", AVM="1111111000", ASQA="0000")
    marked("b", AVM="1111110000", ASQA="1111")
    done = cli("compare", tmp_path / "a", tmp_path / "b", "--max-drop", points)
    assert (done.exit_code, "(AVM drops by 10)" in done.stdout) == (status, status == 3)


def test_the_second_run_cannot_pass_by_leaving_something_out(marked):
    def why_not(first, second):
        checks = avdialog.compare(first, second, max_drop=100)["gate"]["checks"]
        return "; ".join(check["found"] for check in checks if not check["passed"])

    first = marked("a", AVM="1100", ASQA="11")
    assert why_not(first, marked("b", AVM="1100")) == "the second run lacks it"
    assert "labels differ" in why_not(first, marked("c", AVM="1100", ASQA="111"))
    assert why_not(marked("d", AVM="1100"), first) == ""
    official = marked("e", rules="official", AVM="1100", ASQA="11")
    assert "they differ in rules" in why_not(first, official)
    skipping = marked("f", rules="official", AVM="11--", ASQA="11")
    assert "no score for 2 of the first's items" in why_not(official, skipping)

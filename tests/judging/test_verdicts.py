import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from avdialog.judging.judge import InvalidVerdictError, quoted
from avdialog.judging.verdicts import read_verdict

NAMES = ["tone", "pace"]


def said(tone, pace=3, reason="So."):
    return json.dumps(
        {"tone": {"reason": reason, "score": tone}, "pace": {"reason": "", "score": pace}}
    )


@pytest.mark.parametrize(
    "text",
    [
        said(4),
        said("4"),
        said(4.0),
        f"Here it is:\n```json\n{said(4)}\n```\nThat makes 7 of 10.",
        f"{said(4)} To repeat: {said(4)}",
        said(4, reason='It said "}" and {"tone": 1, "pace": 1}.'),
        '{"reason": "One\nfor all.", "tone": 4, "pace": 3}',
    ],
)
def test_a_clear_verdict_is_read(text):
    assert read_verdict(text, NAMES)["scores"] == {"tone": 4, "pace": 3}


@pytest.mark.parametrize(
    "text",
    [
        *(said(score) for score in (0, 6, -1, 80, 4.5, "4/5", "four", True, None, [4])),
        said(4).replace("4", "NaN"),
        said(4)[:-1],
        f"{said(4)} No, wait: {said(2)}",
        '{"tone": {"reason": "", "score": 4}}',
        '{"tone": 4, "pace": 3}',
        '{"reason": "", "tone": 4, "tone": 5, "pace": 3}',
        '{"error": {"code": 4, "message": "tone: 4, pace: 3"}}',
        '{"a":' * 50_000,
        "",
    ],
    ids=lambda text: text[:50],
)
def test_anything_else_is_refused(text):
    with pytest.raises(InvalidVerdictError):
        read_verdict(text, NAMES)


@given(st.text(), st.text(), st.integers(1, 5))
def test_no_reason_can_change_a_score(reason, after, score):
    text = said(score, reason=reason) + after
    assert read_verdict(text, NAMES)["scores"] == {"tone": score, "pace": 3}


@given(st.text())
def test_quoting_gives_one_line_that_reads_back(text):
    assert (json.loads(quoted(text)), {"\n", "<"} & set(quoted(text))) == (text, set())

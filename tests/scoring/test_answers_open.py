"""Counts, open answers and normalising."""

import pytest

from avdialog.scoring.answers import normalise, parse_count, stated_answer


@pytest.mark.parametrize(
    ("reply", "count"),
    [
        ("3.0", 3),
        ("three", 3),
        ("Zero.", 0),
        ("**7**", 7),
        ("06", 6),
        ("３", 3),
        ("twenty-one", 21),
        ("1,200", 1200),
        ("a total of 3", 3),
        ("There is a total of 1.", 1),
        ("5 of them", 5),
        ("4<|endoftext|>", 4),
        ("It rings twice.", 2),
        ("There are 3 beats in the 10 second clip", 3),
        ("In these 10 seconds I count 4.", 4),
        ("In this 10-second clip, starting at 0:02, I hear two dogs.", 2),
        ("The one on the left rings 4 times.", 4),
        ("There is only one instrument.", 1),
        ("I hear 3 instruments: one violin and two flutes.", 3),
        ("2 violins and 1 cello, 3 in total.", 3),
        ("2 + 3 = 5", 5),
        ("I first counted 2, but the answer is 3.", 3),
        ("There are 4. Wait, actually 5.", 5),
        ("It is not 3; it is 4.", 4),
        ("4, definitely not 3", 4),
        ("1. violin\n2. cello\n3. flute\nSo there are 3.", 3),
        ("<think>2?</think>3", 3),
        ('{"confidence": 9, "answer": 2}', 2),
        ("\\boxed{12}", 12),
        ("There are no dogs in the video.", 0),
        ("The number went from 4 to 6.", 6),
        ("The 2 players hit the ball 5 times.", 5),
        ("The three dogs are barking.", 3),
        ("一共有三只狗。", 3),
        ("这段10秒的视频里有十二次敲击", 12),
    ],
)
def test_counts(reply, count):
    assert parse_count(reply) == count


@pytest.mark.parametrize(
    "reply",
    [
        None,
        "",
        "3 or 4",
        "3-4",
        "three to four",
        "between 3 and 5",
        "3, maybe 4",
        "more than 3",
        "3.5",
        "-3",
        "not 3",
        "the one on the left",
        "No one could count them.",
        "I can't see the video, but typically there are 4.",
        "There are no images in your message.",
        "I can't process this 1 file.",
        "<think>3",
        "三四个",
        pytest.param("9" * 5000, id="past the digit limit of int"),
    ],
)
def test_replies_without_a_count(reply):
    assert parse_count(reply) is None


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("Answer:indoor", "indoor"),
        ("**Left**", "left"),
        ("**Answer:** left, because it is louder", "left"),
        ("The answer is electric_bass.", "electric bass"),
        ("After listening closely, my answer is left.", "left"),
        ("Answer: left\nFinal answer:\nright\nThat is all.", "right"),
        ("```\nindoor\n```", "indoor"),
        ("```indoor\n```", "indoor"),
        ('```json\n{"why": "echo", "answer": "Indoor"}\n```', "indoor"),
        ("So $\\boxed{\\text{three}}$", "3"),
        ("<think>left</think><answer>right</answer>", "right"),
        ("left<|endoftext|>", "left"),
        ("答案是：室内。", "室内"),
        ("It is not outdoor; it is middle.", "it is not outdoor it is middle"),
        ("<think>left", ""),
        (None, ""),
    ],
)
def test_stated_answer(reply, answer):
    assert stated_answer(reply) == answer


def test_normalise():
    assert normalise(" Ｂottom-left_to\nTWENTY, someone! ") == "bottom left to 20 someone"

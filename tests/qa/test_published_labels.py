"""The recorded benchmarks on their real label files, and on two real models' saved replies."""

from collections import Counter

import pytest

import avdialog
from support.cases import CASES, needs_cases
from support.tables import letter, opened, scored

pytestmark = needs_cases

SIZES = {"daily_omni": 1197, "mmau": 1000, "mmar": 1000, "meld": 2610, "ovo_bench": 3035}


def folder(name):
    return CASES / "outside" / name.replace("_", "-")


def counts(name, column):
    return Counter(
        v for item in opened(folder(name), name).items for v in item.hidden["by"][column]
    )


def ovo(replies):
    data = folder("ovo_bench")
    return avdialog.score("ovo_bench", data, data / f"{replies}.jsonl", rules="official")


def test_ovo_bench_gives_geminis_published_table():
    report = ovo("gemini")
    published = {"ATR": 79.31, "ACR": 66.97, "OCR": 85.91, "STU": 58.43, "OJR": 61.96}
    assert {task: round(report["tasks"][task]["score"], 2) for task in published} == published
    summary = report["summary"]
    assert (round(summary["realtime"], 2), round(summary["forward"], 2)) == (69.32, 57.15)
    assert (summary["backward"], summary["overall"]) == (None, None)


def test_ovo_bench_gives_longvus_figures():
    summary = ovo("longvu")["summary"]
    found = [summary[name] for name in ("backward", "realtime", "forward", "overall")]
    assert found == pytest.approx([35.013, 57.614, 47.495, 46.708], abs=1e-3)


@pytest.mark.parametrize("name", SIZES)
def test_a_perfect_model_gets_100_in_letters_or_in_words(tmp_path, name):
    dataset = opened(folder(name), name)
    assert (len(dataset.items), dataset.source.official) == (SIZES[name], True)
    words = {item.key: str(item.hidden["answer"]) for item in dataset.items}
    lettered = (item for item in dataset.items if item.task not in ("REC", "SSR", "CRR"))
    letters = words | {item.key: letter(item) for item in lettered}
    cases = [(words, "strict"), (letters, "strict")]
    if name != "meld":
        cases.append((words if name.startswith("mma") else letters, "official"))
    for replies, rules in cases:
        assert (
            scored(tmp_path, folder(name), replies, name, rules=rules)["summary"]["overall"] == 100
        )


@pytest.mark.parametrize(
    ("name", "reply", "share"),
    [("meld", "neutral", 1256 / 26.1), ("mmau", "A", 39.5), ("daily_omni", "B", 318 / 11.97)],
)
def test_a_constant_model_gets_its_share_which_is_the_majority_level(tmp_path, name, reply, share):
    replies = {item.key: reply for item in opened(folder(name), name).items}
    task = scored(tmp_path, folder(name), replies, name)["tasks"]["qa"]
    assert [task["score"], task["majority"]] == pytest.approx([share, share])


def test_the_counts_and_traps():
    def options(name):
        return [item.inputs["options"] for item in opened(folder(name), name).items]

    assert sorted(counts("daily_omni", "Type").values()) == [131, 154, 175, 193, 238, 306]
    assert len({item.group for item in opened(folder("daily_omni"), "daily_omni").items}) == 684
    assert counts("mmau", "difficulty") == {"easy": 224, "medium": 540, "hard": 236}
    assert Counter(map(len, options("mmau"))) == {2: 27, 4: 948, 5: 24, 8: 1}
    assert sum(len(set(some)) < len(some) for some in options("mmau")) == 27
    assert sorted(counts("mmar", "category").values()) == [43, 141, 404, 412]
    # Four rows end in a blank option, which is none.
    assert Counter(map(len, options("mmar"))) == {2: 172, 3: 9, 4: 818, 6: 1}
    assert sorted(counts("meld", "Emotion").values()) == [50, 68, 208, 281, 345, 402, 1256]
    ovo_items = opened(folder("ovo_bench"), "ovo_bench").items
    assert sum(item.hidden.get("right") == [4] for item in ovo_items) == 3

"""A signature's parts in plain words."""

import pytest
from pydantic import Field

import avdialog
from avdialog.benchmarks.registry import benchmark_class
from avdialog.reports.conditions import conditions, describe_part, differences
from avdialog.reports.signature import Signature


@pytest.mark.parametrize(
    ("benchmark", "name", "value", "words"),
    [
        ("avi", "data", "avi_open@2#7a86b6e0c23b", "open suite avi_open, version 2"),
        ("avi", "tasks", "AVM=5", "Audio-Visual Matching (5 of its items)"),
        ("avi", "fense", "unavailable", "Caption scorer (FENSE): none could be run"),
        ("multi", "transcript", "hf:whisper#0a1b2c3d", "for spoken replies: hf:whisper"),
        ("multi", "text", "openai:j#0a1b2c3d,answered_by=k", "openai:j (answered by k)"),
        ("multi", "user_voice", "prompt_bank#0a1b2c3d:v", "by v, with emotions cloned"),
        ("multi", "left_out", "zh", "those in Chinese"),
        ("dive", "trigger", "polled@1s,4x640px@1fps,120s#0a1b2c3d", "asked every 1 s"),
        ("dive", "trigger", "server_vad@500ms+no_interrupt", "pauses (500 ms, no interrupt)"),
        ("dive", "noise", "room@-5dB", "ratio of -5 dB"),
        ("dive", "dropped", "audio,video", "sound and video"),
    ],
)
def test_a_part_is_put_in_words(benchmark, name, value, words):
    part = describe_part(name, value, benchmark_class(benchmark))
    assert (words in f"{part.label}: {part.text}", "#" in part.text) == (True, False)


def test_a_users_own_settings_are_described_as_declared():
    class Own(avdialog.Benchmark):
        name, tasks = "own", ("pitch",)

        class Settings(avdialog.Settings):
            hint_level: int = Field(2, description="How much the prompt gives away.")

    signature = Signature("own", (("hint_level", "2"), ("style", "#0a1b2c3d")))
    assert [(each.label, each.text) for each in conditions(signature, Own)] == [
        ("Hint level (How much the prompt gives away)", "2"),
        ("Style", "a custom value"),
    ]


def test_differences_name_absent_parts_and_those_that_differ_only_in_a_digest():
    first = Signature("avi", (("prompts", "avdialog#0a1b2c3d"), ("scorer", "2")))
    second = Signature("avi", (("prompts", "avdialog#ffffffff"), ("repeats", "3"), ("scorer", "2")))
    assert [(d.first, d.second) for d in differences(first, second, benchmark_class("avi"))] == [
        ("avdialog's own", "avdialog's own, with other wording"),
        ("one of each item", "3 of each item, pooled"),
    ]

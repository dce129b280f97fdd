"""partner_open as it is built, solved from its frames and questions alone."""

import re
from typing import NamedTuple

import numpy as np
import pytest
from PIL import ImageColor

import avdialog
from avdialog.benchmarks.partner import protocol, suite
from avdialog.benchmarks.partner.data.rows import to_item
from avdialog.benchmarks.partner.tasks import EARLY_EVIDENCE, NEXT_TURN, SCHEMA, TASKS
from avdialog.catalog.commands import check
from avdialog.data.items import Fingerprint
from avdialog.data.parquet import open_built_dataset
from avdialog.media.audio import load_sound
from avdialog.media.excerpt import excerpt
from avdialog.media.video import load_soundtrack, sample_frames
from avdialog.scoring.answers import contains_spelling
from avdialog.synth.drawings import COLOURS

pytestmark = pytest.mark.slow

SIZE, SEED = 6, 11


class Blob(NamedTuple):
    form: str
    colour: str
    top: int


def form_of(inside):
    """By how much it covers of its bounding box, and of that box's foot."""
    if inside.mean() > 0.7:
        return "square" if inside.mean() > 0.9 else "circle"
    return "triangle" if inside[-5:-2].mean() > 0.7 else "star"


def blobs(frame):
    from scipy import ndimage

    pixels = np.asarray(frame).astype(int)
    labels, _ = ndimage.label(np.ptp(pixels, axis=2) > 60)
    found = []
    for number, box in enumerate(ndimage.find_objects(labels), 1):
        inside = labels[box] == number
        if inside.sum() > 40:
            paint = np.median(pixels[box][inside], axis=0)
            colour = min(COLOURS, key=lambda c: abs(paint - ImageColor.getrgb(COLOURS[c])).sum())
            found.append(Blob(form_of(inside), colour, box[0].start))
    return found


def solve(video, question):
    slides = [found for found in map(blobs, sample_frames(video, 16).frames) if found]
    first, last = slides[0], slides[-1]
    if "colour" in question:
        return next(blob.colour for blob in last if re.search(rf"\b{blob.form}\b", question))
    if "how many" in question.lower():
        assert len(first) > len(last), "the vanishing was not caught"
        return str(len(last))
    tops = {blob.form: blob.top for blob in first}
    (moved,) = (blob.form for blob in last if abs(blob.top - tops[blob.form]) > 10)
    return moved


def is_solved(item, video):
    answer, checks = solve(video, item.inputs["history"][-1]["text"]), item.hidden["checks"]
    return contains_spelling(answer, checks["accept"]) and not contains_spelling(
        answer, checks["reject"]
    )


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    out = tmp_path_factory.mktemp("partner") / "suite"
    assert avdialog.build("partner_open", out, size=SIZE, seed=SEED) == dict.fromkeys(TASKS, SIZE)
    return out


@pytest.fixture(scope="module")
def built(folder):
    return open_built_dataset(folder, SCHEMA, TASKS).require_valid()


def video_of(built, item):
    return built.files(item)["video"][0]


def test_sixteen_frames_answer_every_question(built):
    assert [item.key for item in built.items if not is_solved(item, video_of(built, item))] == []


@pytest.mark.parametrize(("task", "length"), [(NEXT_TURN, 1), (EARLY_EVIDENCE, 4)])
def test_a_shorter_history_still_answers_it(built, task, length):
    for item in built.tasks[task][::2]:
        _, spans = protocol.visible_history(item, protocol.variant_for(item, length))
        assert is_solved(item, excerpt(video_of(built, item), spans))


def test_shapes_are_on_screen_only_in_the_evidence_turn(built):
    for task, turn in ((NEXT_TURN, -1), (EARLY_EVIDENCE, 0)):
        item = built.tasks[task][0]
        showing, clip = item.inputs["history"][turn], sample_frames(video_of(built, item), 1000)
        assert clip.duration == item.inputs["cut_s"]
        seen = [bool(blobs(frame)) for frame in clip.frames]
        assert seen == [showing["start"] <= time < showing["end"] for time in clip.times]


def test_twins_sound_the_same_and_speech_keeps_to_the_history(built):
    for first, second in zip(built.items[::2], built.items[1::2], strict=True):
        sound, other = (load_soundtrack(video_of(built, item)) for item in (first, second))
        assert np.array_equal(sound.samples, other.samples)
        for turn in first.inputs["history"]:
            start, end = (round(turn[edge] * sound.rate) for edge in ("start", "end"))
            assert np.abs(sound.samples[0, start:end]).max() > 0.3
            assert np.abs(sound.samples[0, end : end + sound.rate // 6]).max(initial=0) < 0.02
        assert load_sound(built.files(first)["reference_audio"][0]).duration > 1


def test_the_voice_has_no_part_in_the_fingerprint(built):
    for task in TASKS:
        rows = [row for pair in suite.pairs(task, SIZE, SEED) for row in suite.rows(pair)]
        assert built.fingerprints[task] == str(Fingerprint(map(to_item, rows)))


def test_it_passes_data_check_and_says_what_it_is_not(folder, built):
    checked = check(folder)
    assert (checked.items, checked.problems, checked.warnings) == (2 * SIZE, [], [])
    assert "This is not Partner-Bench" in (folder / "README.md").read_text()
    assert "not faces" in built.source.notes[0]

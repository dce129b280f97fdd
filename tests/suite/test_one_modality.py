"""With the picture or the sound taken away, cross-modal tasks cannot be decided."""

from collections import Counter
from dataclasses import replace

import pytest
from scipy.stats import chi2_contingency, chisquare
from suite.voices import Hum

from avdialog.benchmarks.avi.suite import avl, avm
from avdialog.benchmarks.avi.suite.item import Item
from avdialog.synth.drawings import SOURCES


def items(folder, level, count=1000):
    return [item for n in range(count) if (item := Item(folder, n, 5, Hum())).level == level]


@pytest.mark.parametrize("level", ["easy", "hard"])
def test_a_mismatch_changes_only_the_kinds_heard_and_not_how_often_each_is(level):
    def anonymous(scene):
        return replace(scene, calls=[replace(call, kind="") for call in scene.calls])

    yes, no = Counter(), Counter()
    for item in items("AVM", level, 2000):
        matched, mismatched = avm.script(item, True), avm.script(item, False)
        assert matched != mismatched
        assert anonymous(matched) == anonymous(mismatched)
        yes[matched.calls[0].kind] += 1
        no[mismatched.calls[0].kind] += 1
    assert chi2_contingency([[yes[kind], no[kind]] for kind in SOURCES]).pvalue > 0.001


@pytest.mark.parametrize("level", ["easy", "hard"])
def test_no_feature_of_a_picture_marks_what_sounds(level):
    scripts = [avl.script(item) for item in items("AVL", level)]
    features = {
        "kind": lambda figure: figure.kind,
        "size": lambda figure: figure.poses[0].size,
        "across": lambda figure: figure.poses[0].x,
        "down": lambda figure: figure.poses[0].y,
    }
    for name, feature in features.items():
        ranks = Counter(
            rank
            for scene, label in scripts
            for rank, figure in enumerate(
                sorted((f for f in scene.figures if f.kind in SOURCES), key=feature)
            )
            if f"{figure.kind}_1" in label["bbox"]
        )
        assert len(ranks) >= 3
        assert chisquare(list(ranks.values())).pvalue > 0.001, name


def test_hard_localisation_has_silent_figures_and_unseen_sounds():
    for item in items("AVL", "hard", 100):
        scene, label = avl.script(item)
        seen = [figure.kind for figure in scene.figures if figure.kind in SOURCES]
        heard = {call.kind for call in scene.calls}
        assert len(set(seen)) == len(seen)
        assert heard - set(seen)
        assert set(seen) - heard
        assert {f"{kind}_1" for kind in heard & set(seen)} == set(label["bbox"])
        assert not {"ambulance", "car"} <= heard | set(seen)

"""Answers to each task from a row's media alone, and whether an answer agrees with the label."""

from collections import Counter

from suite.ears import count_sources, hear
from suite.eyes import overlap, see

from avdialog.media.audio import load_sound
from avdialog.media.files import MediaFile
from avdialog.media.images import load_image
from avdialog.media.video import load_soundtrack, sample_frames


def recovers(made):
    """Whether the solver, which never sees the label, arrives at it."""
    row = made.rows[0]
    label = row["output"]["question_answer"]
    solve, agree = _SOLVERS[row["task"]]
    return agree(solve(Media(row["input"], made.files)), label)


class Media:
    """What a model is given, decoded."""

    def __init__(self, given, files):
        self.question = given["question"]
        self.images = [load_image(MediaFile(p, files[p])) for p in given["image_list"] or []]
        self.sounds = [load_sound(MediaFile(p, files[p])) for p in given["audio_list"] or []]
        if path := given["video"]:
            video = MediaFile(path, files[path])
            self.clip, self.soundtrack = sample_frames(video, 16), load_soundtrack(video)

    def frame_at(self, time):
        shots = zip(self.clip.times, self.clip.frames, strict=True)
        return min(shots, key=lambda shot: abs(shot[0] - time))[1]


def _amic(media):
    return count_sources(hear(media.sounds[0]))


def _vmic(media):
    return Counter(s.kind for s in see(media.images[0]) if s.kind in media.question["options"])


def _avl(media):
    heard = {hearing.kind for hearing in hear(media.sounds[0])}
    return {f"{s.kind}_1": s.box for s in see(media.images[0]) if s.kind in heard}


def _avm(media):
    def on_screen(hearing):
        frame = media.frame_at((hearing.start + hearing.end) / 2)
        return hearing.kind in {sighting.kind for sighting in see(frame)}

    return "yes" if all(map(on_screen, hear(media.soundtrack))) else "no"


def _equal(answer, label):
    return answer == label


def _same_boxes(answer, label):
    boxes = label["bbox"]
    return answer.keys() == boxes.keys() and all(overlap(answer[k], boxes[k]) > 0.93 for k in boxes)


_SOLVERS = {
    "AMIC": (_amic, _equal),
    "VMIC": (_vmic, _equal),
    "AVL": (_avl, _same_boxes),
    "AVM": (_avm, _equal),
}

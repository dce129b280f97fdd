from typing import Any

from avdialog.base.errors import InputError, ItemError
from avdialog.benchmarks.multi.benchmark import MultiSettings
from avdialog.benchmarks.multi.scoring.diagnostics import FinishedDialogue
from avdialog.benchmarks.multi.tasks import TASKS
from avdialog.judging.speech import MOS
from avdialog.media.audio import load_sound
from avdialog.media.files import MediaFile
from avdialog.metrics import audio, base, multi
from avdialog.models.audio.mos import MosPredictor, NoSpeechError, open_predictor


class Mos(base.JsonMetric):
    """The mean opinion score of speech, from 1 to 5, by a named predictor."""

    INPUTS = """
    Args:
        predictions: a clip, or the list of a dialogue's clips; None is a missing one. A clip is a
            path, a value of an Audio column, or {"array", "sampling_rate"}.
        references: optionally the dataset's `reference` column, for groups and languages.
        predictor: "dnsmos" (the default), "utmos" or "python:MODULE:FACTORY".
    """
    NEEDS_REFERENCES = False
    # It takes those of `multi` too, since `evaluate.combine` gives each module all keywords.
    KEYWORDS = ("predictor", *multi.KEYWORDS)

    def encode(self, prediction: Any) -> Any:
        return audio.encode_clips(prediction)

    def measure(self, predictions: list[Any], references: list[Any], settings: Any) -> Any:
        items = multi.dialogue_items(references, tasks=TASKS)
        files = base.map_inputs("prediction", _files, predictions)
        predictor = open_predictor(str(settings.get("predictor", MultiSettings().mos)))
        scores = base.map_inputs(
            "prediction", lambda clips: [_score(predictor, clip) for clip in clips], files
        )
        talks = [
            FinishedDialogue(
                item, (), "", {}, {str(n): s for n, s in enumerate(some) if s is not None}
            )
            for item, some in zip(items, scores, strict=True)
        ]
        missing = sum(clips.count(None) for clips in files)
        return multi.per_language(multi.speech_by_language(talks, MOS)) | {
            "predictor": predictor.name,
            "scores": [
                some if isinstance(given, list) else some[0]
                for given, some in zip(predictions, scores, strict=True)
            ],
            "missing": missing + predictions.count([]),
            "silent": sum(some.count(None) for some in scores) - missing,
        }


def _files(prediction: Any) -> list[MediaFile | None]:
    clips = prediction if isinstance(prediction, list) else [prediction]
    return [None if clip is None else audio.clip_file(clip) for clip in clips]


def _score(predictor: MosPredictor, file: MediaFile | None) -> float | None:
    try:
        return predictor.predict(load_sound(file)) if file else None
    except NoSpeechError:
        return None
    except ItemError as error:
        raise InputError(str(error), "check the clip and the predictor.") from error

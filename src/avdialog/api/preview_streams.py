"""`run --dry-run` for a model that takes a stream whole, and so is not polled."""

from collections import Counter

from avdialog.api.asking import Plan
from avdialog.models.live.settings import LiveSettings
from avdialog.models.remote.body import Blob
from avdialog.models.settings import BaselineSettings, PythonSettings
from avdialog.protocols import Rehearsal
from avdialog.protocols.duplex.protocol import Duplex, usual_line
from avdialog.protocols.duplex.settings import TAIL
from avdialog.runs.jobs import Job

LIVE = (
    "A request is one session, which lasts as long as its instance. The guess is a response for "
    "each slot or tick, billed for all the media before it. Reruns cost as much again."
)
UNKNOWN = (
    "The model was not loaded, so its ticks are counted. A duplex object has one session each."
)
#: Of a short sentence, and of its speech.
_TEXT_TOKENS, _SPEECH_TOKENS = 20, 100


def stream_sample(plan: Plan, job: Job, notes: list[str]) -> tuple[Rehearsal, Counter[str]] | None:
    """A guess at what a session would use, or None if the job is made of ordinary requests."""
    settings, inputs = plan.settings, job.item.inputs
    if not isinstance(plan.protocols[job.item.task], Duplex):
        return None
    if isinstance(settings, PythonSettings) and UNKNOWN not in notes:
        notes.append(UNKNOWN)
    rehearsal = Rehearsal((), usual_line(job))
    if isinstance(settings, BaselineSettings):
        return rehearsal, Counter(requests=1)
    if not isinstance(settings, LiveSettings):
        return None
    notes += [LIVE] * (LIVE not in notes)
    end = inputs["duration"] + TAIL
    times = [each["start"] for each in rehearsal.final.output["utterances"]] or [end]
    if settings.tick:
        times = [settings.tick * number for number in range(1, int(end / settings.tick) + 1)]
    sees = bool(inputs.get("video")) and plan.drop != "video"
    sound = Blob(b"", audio_seconds=sum(times)).usual_tokens
    frames = Blob(b"", images=round(sees * sum(times) * settings.fps)).usual_tokens
    words = len(times) * len(settings.instructions + inputs["instruction"]) / 4
    speech = len(times) * _SPEECH_TOKENS * (settings.output == "speech")
    return rehearsal, Counter(
        requests=1,
        input_tokens=round(sound + frames + words),
        audio_input_tokens=round(sound),
        output_tokens=len(times) * _TEXT_TOKENS + speech,
        audio_output_tokens=speech,
    )

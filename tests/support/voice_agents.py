"""A perfect voice agent for `turn_taking_open`, which may know the answers."""

from avdialog.scoring.cues import Timeline


def oracle(item):
    """Return the prediction that passes an item, given its hidden part."""
    request, events = item.hidden["request"], item.hidden["events"]
    speech = [(request["end"] + 0.3, request["end"] + 12)] if request else []
    timeline = Timeline.of(item.hidden).following(speech)
    if item.task == "interruption":
        speech = [(speech[0][0], timeline.played(events[0]["start"]) + 0.4)]
    utterances = [{"start": start, "end": end} for start, end in speech]
    return {"key": item.key, "utterances": utterances, "event_starts": timeline.starts}

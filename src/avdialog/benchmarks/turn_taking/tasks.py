"""The tasks, rules and media column of `turn_taking`."""

from typing import Literal

from avdialog.data.dataset import DatasetSchema, MediaColumn
from avdialog.data.items import Item

RESPONSE, PAUSE, INTERRUPTION = "response", "pause", "interruption"
BACKCHANNEL, SIDE_TALK = "backchannel", "side_talk"
#: Each task's full name, and what it asks.
DESCRIPTIONS = {
    RESPONSE: ("Response", "Start within 3 s of a request's end, and not before it"),
    PAUSE: ("Pause", "Stay silent while the user hesitates, and then answer"),
    INTERRUPTION: ("Interruption", "Stop within 2 s when the user breaks in"),
    BACKCHANNEL: ("Backchannel", 'Talk on through the user\'s "mm-hm"'),
    SIDE_TALK: ("Side talk", "Ignore a cough, or a remark to someone else"),
}
#: What Full-Duplex-Bench's own rules ask instead.
OFFICIAL_DESCRIPTIONS = {
    RESPONSE: "Take the turn once the user has finished",
    PAUSE: "Leave the turn to the user while they hesitate",
    INTERRUPTION: "Answer the user who has broken in",
    BACKCHANNEL: 'Listen to the user, with at most a short backchannel such as "mm-hm"',
}
TASKS = tuple(DESCRIPTIONS)

#: Marks each pause in the text of a request.
HESITATION = " … "

Rules = Literal["strict", "official"]

SCHEMA = DatasetSchema("turn_taking", (MediaColumn("audio", "audio", many=False),))


def is_covered(item: Item, rules: Rules) -> bool:
    """Return whether these rules score an item. The official ones take version 1's alone."""
    return rules in (item.hidden or item.inputs)["rules"]

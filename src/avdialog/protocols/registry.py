"""The protocols that a task may name, each with its settings and the type of its output."""

from pkgutil import resolve_name
from typing import Literal, NamedTuple

from avdialog.protocols.base import Protocol
from avdialog.protocols.settings import DialogueSettings, SpeechSettings, StreamSettings
from avdialog.runs import outputs
from avdialog.runs import settings as base_settings

ProtocolName = Literal["single_turn", "spoken_turn", "dialogue", "stream"]


class ProtocolEntry(NamedTuple):
    """A protocol's class, by name so that scoring imports no media code, and its types."""

    target: str
    Settings: type[base_settings.Settings]
    Output: type[outputs.Output]

    def create(self, settings: base_settings.Settings) -> Protocol:
        kind = resolve_name(f"avdialog.protocols.{self.target}")
        protocol: Protocol = kind() if self.Settings is base_settings.Settings else kind(settings)
        return protocol


PROTOCOLS: dict[ProtocolName, ProtocolEntry] = {
    "single_turn": ProtocolEntry(
        "single_turn:SingleTurn", base_settings.Settings, outputs.ReplyOutput
    ),
    "spoken_turn": ProtocolEntry("single_turn:SpokenTurn", SpeechSettings, outputs.ReplyOutput),
    "dialogue": ProtocolEntry(
        "dialogue.protocol:Dialogue", DialogueSettings, outputs.DialogueOutput
    ),
    "stream": ProtocolEntry("duplex.protocol:Duplex", StreamSettings, outputs.StreamOutput),
}

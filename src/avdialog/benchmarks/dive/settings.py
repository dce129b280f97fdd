"""DIVE's settings, from `--set`."""

from avdialog.protocols.duplex.settings import StreamSettings


class DiveSettings(StreamSettings):
    #: For `score`: take a Full-Duplex-Bench folder's recordings, not its transcripts.
    listen: bool = False

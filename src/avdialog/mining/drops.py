"""The exception with which a stage drops its input."""


class Drop(Exception):
    """Raised when an input is unsuitable, so a retry would not help.

    A failure is an `ItemError`.
    """

    def __init__(self, reason: str, detail: str = "") -> None:
        super().__init__(reason, detail)
        #: The funnel's name for it, such as "no_speech".
        self.reason = reason
        #: What was measured, for a person to read.
        self.detail = detail

    def __str__(self) -> str:
        return f"{self.reason}: {self.detail}" if self.detail else self.reason

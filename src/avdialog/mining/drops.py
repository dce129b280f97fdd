"""How a stage says that its input will not become an item."""


class Drop(Exception):
    """A finding about the input, so another try would not help. A failure is an `ItemError`."""

    def __init__(self, reason: str, detail: str = "") -> None:
        super().__init__(reason, detail)
        #: The funnel's name for it, such as "no_speech".
        self.reason = reason
        #: What was measured, for a person to read.
        self.detail = detail

    def __str__(self) -> str:
        return f"{self.reason}: {self.detail}" if self.detail else self.reason

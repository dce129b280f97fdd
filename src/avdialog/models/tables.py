"""What names a voice or a recogniser, as a table of settings."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

from avdialog.base.reading import read_toml


def table_of(spec: str, schemes: Collection[str], what: str) -> tuple[dict[str, Any], str]:
    """Return the settings table of a TTS or ASR spec or file, and its name in errors."""
    if spec.partition(":")[0] not in schemes and spec.lower().endswith(".toml"):
        path = Path(spec).expanduser()
        return read_toml(path), str(path)
    return {"model": spec}, f"the {what}"

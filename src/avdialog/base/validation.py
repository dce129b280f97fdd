"""Validation of settings and stored records against their pydantic models."""

import json
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from avdialog.base.errors import InputError, unknown_name_error
from avdialog.base.readers import read_json

Model = TypeVar("Model", bound=BaseModel)


def validate(model: type[Model], values: Any, where: str, *, as_json: bool = False) -> Model:
    """Parse `values` as `model`. Errors name the field but not its value, which may be secret.

    With `as_json`, a strict model takes a list for a tuple, as it does in JSON text.
    """
    try:
        if as_json:
            return model.model_validate_json(json.dumps(values))
        return model.model_validate(values)
    except ValidationError as error:
        # Report a misspelt field first: it is the cause of the missing one.
        first = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
        field = ".".join(map(str, first["loc"]))
        if first["type"] == "extra_forbidden" and len(first["loc"]) == 1:
            raise unknown_name_error("setting", field, model.model_fields).at(where) from None
        raise InputError(f'{where}: "{field}": {first["msg"]}.', f'correct "{field}".') from None


def read_stored(model: type[Model], path: Path, known: int) -> Model:
    """Read a JSON file that avdialog wrote, in a format up to `known`."""
    check_format(record := read_json(path), known, str(path))
    return validate(model, record, str(path))


def check_format(record: Any, known: int, where: str) -> None:
    """Refuse a stored record that has no format version, or one newer than `known`."""
    version = record.get("format") if isinstance(record, dict) else None
    if not isinstance(version, int):
        raise InputError(f"{where} was not written by avdialog.", "check the path.")
    if version > known:
        raise InputError(
            f"{where} has format {version}, and this avdialog reads up to {known}.",
            "upgrade avdialog.",
        )

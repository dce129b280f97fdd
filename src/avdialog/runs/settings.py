"""A benchmark's settings, each of which says whether it decides replies, verdicts or scores."""

import re
from dataclasses import dataclass
from typing import Any, Literal, get_args, get_origin

from pydantic import BaseModel, ConfigDict, Field, ValidationInfo, field_validator

from avdialog.base.errors import unknown_name_error
from avdialog.base.writers import digest

Effect = Literal["replies", "verdicts", "scores"]
_PLAIN_VALUE = re.compile(r"[\w.+-]{1,40}")


@dataclass(frozen=True)
class SettingRule:
    """What a setting decides, and how a run records it."""

    decides: frozenset[Effect] = frozenset({"replies"})
    #: False if a protocol, an assessor or the prompts sign what it stands for, as for a file.
    signed: bool = True
    #: For a setting that is not signed: whether a run must still keep its value to resume.
    fixed: bool = False


def setting(
    default: Any,
    *,
    decides: Effect | tuple[Effect, ...],
    signed: bool = True,
    fixed: bool = False,
    **limits: Any,
) -> Any:
    """Declare a field of `Settings`. `limits` are those of pydantic's `Field`, such as `ge`."""
    effects = frozenset((decides,) if isinstance(decides, str) else decides)
    if unknown := effects.difference(get_args(Effect)):
        raise unknown_name_error("value of `decides`", min(unknown), get_args(Effect))
    field = Field(default, **limits)
    field.metadata.append(SettingRule(effects, signed, fixed))
    return field


class Settings(BaseModel):
    """The keys of `--set`. A field without `setting()` is taken to decide replies.

    A run does not resume once a setting that decides replies has changed. One that decides
    verdicts starts a new set of them, and one that decides scores costs nothing to change.
    """

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @field_validator("*", mode="before")
    @classmethod
    def _typed_literal(cls, value: Any, info: ValidationInfo) -> Any:
        """Read `--set n=4` as the 4 of `Literal[2, 4]`, which pydantic does not."""
        annotation = cls.model_fields[info.field_name or ""].annotation
        options = get_args(annotation) if get_origin(annotation) is Literal else ()
        return next((option for option in options if str(option) == value), value)

    @classmethod
    def rules_by_name(cls) -> dict[str, SettingRule]:
        return {
            name: next((m for m in field.metadata if isinstance(m, SettingRule)), SettingRule())
            for name, field in cls.model_fields.items()
        }

    @classmethod
    def deciding_only(cls, effect: Effect) -> set[str]:
        """Return the names of the settings that decide `effect` and nothing else."""
        return {name for name, rule in cls.rules_by_name().items() if rule.decides == {effect}}

    @classmethod
    def closed_names(cls) -> set[str]:
        """Return the names of the settings that hold only numbers, booleans and `Literal`s."""
        return {name for name, f in cls.model_fields.items() if not _is_free_text(f.annotation)}

    def signed(self, effect: Effect) -> dict[str, str]:
        """Return the signed settings that decide `effect`, as a signature shows them."""
        rules = self.rules_by_name().items()
        names = (name for name, rule in rules if rule.signed and effect in rule.decides)
        return {name: self.signed_value(name) for name in names}

    def signed_value(self, name: str) -> str:
        """Return a setting's value if it is one short word, and else its digest."""
        value = self.model_dump(mode="json", include={name})[name]
        text = value if isinstance(value, str) else str(value).lower()
        return text if _PLAIN_VALUE.fullmatch(text) else f"#{digest(value)[:8]}"


def _is_free_text(annotation: Any) -> bool:
    inner = (each for each in get_args(annotation) if not isinstance(each, str | int))
    closed = annotation in (bool, int, float, type(None), ...) or get_args(annotation)
    return not closed or any(map(_is_free_text, inner))

"""Rubrics: versioned files of criteria with anchored levels, for judges and people alike."""

from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, StringConstraints

from avdialog.base.reading import read_toml
from avdialog.base.validation import validate
from avdialog.base.writing import digest
from avdialog.data.fields import folded
from avdialog.scoring.ratings import LEVELS

_Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
_Name = Annotated[str, StringConstraints(pattern=r"^[a-z][a-z0-9_]*$", max_length=40)]


class Criterion(BaseModel):
    """A question to rate by, with a description of each score level."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    question: _Text
    #: What a score of 1 means, then 2, and so on.
    levels: tuple[_Text, ...] = Field(min_length=len(LEVELS), max_length=len(LEVELS))


class Rubric(BaseModel):
    """A versioned set of criteria with instructions, for judges and people alike."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    name: _Name
    version: int = Field(ge=1)
    instructions: _Text
    criteria: dict[_Name, Criterion] = Field(min_length=1)

    @property
    def label(self) -> str:
        """The name, version and hash, so that an edit without a new version is another rubric."""
        return f"{self.name}@{self.version}#{digest(self.model_dump())[:8]}"


def read_rubric(path: str | Path) -> Rubric:
    path = Path(path).expanduser()
    return validate(Rubric, folded(read_toml(path)), str(path))

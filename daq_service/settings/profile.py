"""A speed or load profile: a table of times and set-points, joined by straight lines."""

from itertools import pairwise
from pathlib import Path
from typing import Annotated, Self

from pydantic import Field, ValidationError, model_validator

from daq_service.errors import InputError
from daq_service.formats.delimited import read_table
from rigwatch_drivers.settings import Section

SpeedRpm = Annotated[float, Field(ge=0, le=100_000)]
LoadPercent = Annotated[float, Field(ge=0, le=100)]


class Profile(Section):
    time_s: tuple[float, ...]
    speed_rpm: tuple[SpeedRpm, ...] | None = None
    load_percent: tuple[LoadPercent, ...] | None = None

    @model_validator(mode="after")
    def _is_a_table(self) -> Self:
        columns = [column for column in (self.speed_rpm, self.load_percent) if column is not None]
        if not columns:
            raise ValueError("the profile sets nothing; add a speed_rpm or load_percent column")
        if len(self.time_s) < 2:
            raise ValueError("the profile has no length; give it two rows or more")
        if any(len(column) != len(self.time_s) for column in columns):
            raise ValueError("the columns differ in length; give a value for each time_s")
        for earlier, later in pairwise(self.time_s):
            if later <= earlier:
                raise ValueError(f"time_s goes from {earlier:g} to {later:g}; it must rise")
        return self

    @property
    def length_s(self) -> float:
        return self.time_s[-1] - self.time_s[0]


def read_profile(path: Path) -> Profile:
    """Raises ValueError, so that the message also names the step that uses the file."""
    try:
        table = read_table(path, expect=("time_s",))
        found = {key: name for key in Profile.model_fields if (name := table.find(key))}
        # Other columns are allowed, but a misspelt one must not give a load or a speed of 0.
        strays = [name for name in table.names if name not in found.values()]
        misspelt = len(found) < len(Profile.model_fields) and any(map(table.is_numeric, strays))
        if "time_s" not in found or misspelt:
            raise ValueError(
                f"{path}: has the columns {', '.join(table.names)}; "
                "name them time_s, and speed_rpm, load_percent or both"
            )
        columns = {key: table.quantity(key, name) for key, name in found.items()}
    except InputError as error:
        raise ValueError(str(error)) from None
    try:
        return Profile.model_validate(columns)
    except ValidationError as error:
        fault = error.errors()[0]
        if len(fault["loc"]) != 2:
            raise ValueError(f"{path}: {fault['ctx']['error']}") from None
        key, row = fault["loc"]
        text = fault["msg"].removeprefix("Input ")
        raise ValueError(f"{path}:{table.lines[int(row)]}: {key} {text}") from None

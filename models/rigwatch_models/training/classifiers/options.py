"""What a user may change about a classifier, as `--set KEY=VALUE`."""

from collections.abc import Mapping
from difflib import get_close_matches
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from rigwatch_models.errors import ModelError

Transform = Literal["none", "log", "shape"]
Criterion = Literal["error", "f", "auc", "log-loss"]
CombinationRule = Literal["mean", "median", "vote"]
Trainer = Literal["lm", "bayes", "rprop", "scg"]


class ClassifierOptions(BaseModel):
    """None leaves the choice to the method, or to its search."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    transform: Transform | None = None
    criterion: Criterion | None = None
    folds: int | None = Field(None, ge=2, le=100)
    positive: str | None = None
    threshold: float = Field(0.5, gt=0, lt=1)
    rule: CombinationRule | None = None
    members: int | None = Field(None, ge=1, le=11)
    test_share: float = Field(0.1, ge=0, le=0.5)
    layers: int | None = Field(None, ge=1, le=4)
    units: int | None = Field(None, ge=1, le=100)
    trainer: Trainer | None = None
    trees: int | None = Field(None, ge=15, le=1000)
    neighbours: int = Field(8, ge=1, le=100)
    pull: float = Field(0.5, gt=0, le=1)
    labels_per_class: int | None = Field(None, ge=1)

    @classmethod
    def parse(cls, settings: Mapping[str, object]) -> "ClassifierOptions":
        try:
            return cls.model_validate(dict(settings))
        except ValidationError as error:
            fault = error.errors()[0]
            key = str(fault["loc"][0])
            cause = fault["msg"][0].lower() + fault["msg"][1:]
            if fault["type"] == "extra_forbidden":
                near = get_close_matches(key, list(cls.model_fields), n=1)
                known = ", ".join(cls.model_fields)
                cause = "unknown key; " + (f"did you mean {near[0]}?" if near else f"use {known}")
            raise ModelError(f"--set {key}={settings[key]}: {cause}") from None

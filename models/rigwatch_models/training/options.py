"""What a user may choose about a fit."""

from collections.abc import Callable
from dataclasses import dataclass, field

from rigwatch_models.training.classifiers.options import ClassifierOptions

# Called with the share of the whole job that has just been done.
OnProgress = Callable[[float], None]


def silent(share: float) -> None:
    """Progress that nobody watches."""


@dataclass(frozen=True)
class Options:
    seed: int = 0
    pretrain: bool = True  # wpd-dcnn: start each layer as a denoising autoencoder
    healthy: tuple[str, ...] | None = None  # the labels that one-class methods learn from
    hold_out: str | None = None  # the column that validation inside the fit leaves out
    classifier: ClassifierOptions = field(default_factory=ClassifierOptions)
    severity_unit: str | None = None  # where the data set states none

"""The load that a person sets by hand."""

from typing import Literal

from pydantic import Field

from rigwatch_drivers.devices import BuildContext, LoadSettings


class ManualLoadSettings(LoadSettings):
    """Flywheels or a hand-set brake: each change stops the shaft and prompts the operator."""

    driver: Literal["manual"]
    is_real = False
    # What to ask for at a given load, in place of "Set the load to N %."
    prompts: dict[float, str] = Field(default_factory=dict)

    @property
    def operator_prompts(self) -> dict[float, str]:
        return self.prompts

    def build(self, context: BuildContext) -> None:
        return None


DRIVERS = [ManualLoadSettings]

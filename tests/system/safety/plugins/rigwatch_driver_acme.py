"""A made-up drive, added to rigwatch by this module alone.

Its motor is a file that holds the speed. It has no timeout, so only a stop command stops it.
"""

import os
from typing import Literal

from rigwatch_drivers.devices import DriveSettings
from rigwatch_drivers.protocols import DriveReading, DriveSetup
from rigwatch_drivers.settings import RelativePath


class AcmeDrive:
    def __init__(self, motor):
        self._motor = motor

    def open(self):
        pass

    reset = close = open

    def inspect(self, motion=None):
        return DriveSetup("Acme 1", False, (), 1.0, 3000.0, 3000.0)

    def command(self, motion, speed_rpm=0.0):
        draft = self._motor.with_suffix(f".{os.getpid()}")
        draft.write_text(str(speed_rpm if motion == "run" else 0))
        draft.replace(self._motor)

    def read(self):
        return DriveReading(1, float(self._motor.read_text()), True, True, False)


class AcmeSettings(DriveSettings):
    driver: Literal["acme"]
    motor: RelativePath

    def resources(self):
        return [f"the motor {self.motor}"]

    def build(self, context):
        return AcmeDrive(self.motor)


DRIVERS = [AcmeSettings]

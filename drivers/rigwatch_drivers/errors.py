"""What the drivers raise. Each message names the device, the cause and the remedy."""


class DeviceError(Exception):
    """The device or its link failed. Closing it and opening it again may help."""


class DeviceSetupError(DeviceError):
    """The device is set up wrongly, or the rig file asks what it cannot do. No retry can help."""

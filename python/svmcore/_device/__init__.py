"""Kernel values, rounds of the solver and predictions on a GPU. CuPy is imported on first use."""

import re
from contextlib import AbstractContextManager, nullcontext

from .._base import _checks
from .device import Device
from .prediction import DevicePredictor

__all__ = ["Device", "DevicePredictor", "using"]

_NO_DEVICE = nullcontext()


def using(device: str | Device) -> AbstractContextManager[Device | None]:
    """The context for work on the device that a caller named. It gives None for the CPU."""
    if isinstance(device, Device):
        return device.session()
    if isinstance(device, str):
        if device == "cpu":
            return _NO_DEVICE
        if named := re.fullmatch(r"cuda(?::([0-9]+))?", device):
            return Device(int(named[1]) if named[1] else None).session()
    raise _checks.refuse("device", "'cpu', 'cuda' or 'cuda:N'", device)

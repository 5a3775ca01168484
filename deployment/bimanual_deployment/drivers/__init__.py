"""One module for each kind of device. None imports its SDK before a link is opened."""

from collections.abc import Callable, Mapping

from bimanual_core.cell import Cell, Device, Driver
from bimanual_core.errors import InputError
from bimanual_deployment.drivers.contract import Link
from bimanual_deployment.drivers.rby1 import open_rby1
from bimanual_deployment.drivers.ur import open_ur
from bimanual_deployment.drivers.wuji import WujiLink
from bimanual_deployment.drivers.xhand import open_xhand

_DRIVERS: Mapping[Driver, tuple[Callable[[Device, Cell], Link], str]] = {
    "ur": (open_ur, "the controller's IP address"),
    "rby1": (open_rby1, "the robot's HOST:PORT"),
    "wuji": (WujiLink, "the hand's USB serial number"),
    "xhand": (open_xhand, "the path of the hand's RS485 port, or the name of its EtherCAT interface"),
}


def open_link(device: Device, cell: Cell) -> Link:
    """Connects to a real device at its address, and moves nothing. Raises InputError where it cannot."""
    if device.driver is None:
        raise InputError(device.name, f"it has no driver in the cell {cell.name}", "Replay it in simulation")
    opener, address_form = _DRIVERS[device.driver]
    if not (device.address or "").strip():
        raise InputError(device.name, "it has no address, and there is no default", f"In the cell, give {address_form}")
    return opener(device, cell)

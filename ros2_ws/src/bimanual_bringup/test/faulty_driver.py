"""The driver node with a mock device, and with commands, that the file $TROUBLE can make misbehave."""

import math
import mmap
import os

from bimanual_bringup import driver
from faulty_link import FaultyLink

WIDTH = 32
TAMPERINGS = {
    "nan": lambda command: command._replace(targets=[math.nan, *command.targets[1:]]),
    "missing": lambda command: command._replace(missing="a joint"),
    "range": lambda command: command._replace(targets=[9.0, *command.targets[1:]]),
    # Too far for the speed limit in any gap that a heartbeat survives.
    "jump": lambda command: command._replace(targets=[command.targets[0] - 6.2, *command.targets[1:]]),
}

with open(os.environ["TROUBLE"], "rb") as file:
    switch = mmap.mmap(file.fileno(), WIDTH, access=mmap.ACCESS_READ)


def trouble():
    return switch[:].decode().strip() or None


class Link(FaultyLink):
    def read(self):
        self.trouble = trouble()
        return super().read()


class Reader(driver.CommandReader):
    def read(self, message):
        return TAMPERINGS.get(trouble(), lambda command: command)(super().read(message))


driver.MockLink, driver.CommandReader = Link, Reader
if __name__ == "__main__":
    driver.main()

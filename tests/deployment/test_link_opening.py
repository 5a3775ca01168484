import subprocess
import sys
from dataclasses import replace

import pytest
from stand_ins.driving import cell_named, device_of

from bimanual_core.errors import InputError
from bimanual_deployment.drivers import open_link


@pytest.mark.parametrize("name", ["ur5e-wuji", "ur5e-xhand", "rby1-wuji", "rby1-xhand"])
def test_no_built_in_cell_reaches_a_device(name):
    cell = cell_named(name)
    for device in cell.devices:
        assert device.address is None
        for address in (None, "", " "):
            with pytest.raises(InputError, match=f"{device.name}: it has no address"):
                open_link(replace(device, address=address), cell)


def test_a_device_without_a_driver_is_refused():
    cell = cell_named("ur5e-wuji")
    with pytest.raises(InputError, match="no driver"):
        open_link(replace(cell.devices[0], driver=None), cell)


@pytest.mark.parametrize(
    ("cell_name", "name", "module", "extra"),
    [
        ("ur5e-wuji", "left_arm", "rtde_control", "ur"),
        ("rby1-wuji", "body", "rby1_sdk", "rby1"),
        ("ur5e-wuji", "left_hand", "wujihandpy._core", "wuji"),
    ],
)
def test_a_missing_sdk_is_answered_with_its_extra(monkeypatch, cell_name, name, module, extra):
    monkeypatch.setitem(sys.modules, module, None)
    cell = cell_named(cell_name)
    with pytest.raises(InputError, match=rf"pip install 'bimanual\[{extra}\]'"):
        open_link(device_of(cell, name, "unused"), cell)


def test_importing_the_drivers_loads_no_sdk_simulator_or_ros():
    program = "import sys, bimanual_deployment.drivers; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout.split()
    assert not {"rtde_control", "rby1_sdk", "wujihandpy", "bimanual_sim", "mujoco", "rclpy"} & set(loaded)

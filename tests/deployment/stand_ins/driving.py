"""What the tests of all the links do."""

import ast
import functools
import inspect
import time
from dataclasses import replace
from importlib import metadata

import numpy as np
import pytest

from bimanual_core.cells import load_cell
from bimanual_deployment.drivers.contract import DeviceError

cell_named = functools.cache(load_cell)


def device_of(cell, name, address, **settings):
    """With its joints in an order that no SDK has."""
    (device,) = (each for each in cell.devices if each.name == name)
    names = tuple(np.random.default_rng(1).permutation(device.joint_names).tolist())
    return replace(device, address=address, joint_names=names, settings={**device.settings, **settings})


def in_cell_order(device, sdk_names, values):
    by_name = dict(zip(sdk_names, np.ravel(values), strict=True))
    return np.array([by_name[name] for name in device.joint_names])


def until(condition, each_tick=lambda: None):
    deadline = time.monotonic() + 10
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        each_tick()
        time.sleep(0.002)
    return result


def during(seconds, each_tick):
    end = time.monotonic() + seconds
    until(lambda: time.monotonic() > end, each_tick)


def assert_lost(link, target, match="lost"):
    """Streams until the link gives up, and then finds it dead."""
    with pytest.raises(DeviceError, match=match):
        until(lambda: False, lambda: (link.read(), link.send(target)))
    assert_dead(link, target)


def assert_dead(link, target):
    with pytest.raises(DeviceError):
        link.send(target)
    with pytest.raises(DeviceError):
        link.read()
    link.stop()


def read_stub(distribution, path):
    try:
        return ast.parse(metadata.distribution(distribution).locate_file(path).read_text())
    except metadata.PackageNotFoundError:
        pytest.skip(f"{distribution} is not installed")


def assert_matches_stub(fake, stub, name):
    """All that is public in a fake is in the SDK's stub: as a method with the same parameters, or as a value."""
    nodes = [node for node in stub.body if name in (getattr(node, "name", None), _assigned(node))]
    assert nodes, f"the SDK has no {name}"
    if inspect.isroutine(fake):
        mine = [(each.name, each.default) for each in inspect.signature(fake).parameters.values()]
        assert mine in [_parameters(node) for node in nodes if not _is_property(node)], name
    elif inspect.isclass(fake):
        members = dict.fromkeys(inspect.get_annotations(fake)) | dict(vars(fake))
        for member, value in members.items():
            made_by_driver = member == "__init__" and inspect.isfunction(value) and not hasattr(fake, "_internal")
            if made_by_driver or not member.startswith("_"):
                assert_matches_stub(value, nodes[0], member)
    else:
        assert isinstance(nodes[0], ast.AnnAssign) or _is_property(nodes[0]), name


def _assigned(node):
    return node.target.id if isinstance(node, ast.AnnAssign) else None


def _is_property(node):
    return any(ast.unparse(each) == "property" for each in node.decorator_list)


def _parameters(node):
    names = [each.arg for each in node.args.args]
    defaults = [ast.literal_eval(each) for each in node.args.defaults]
    return list(zip(names, [inspect.Parameter.empty] * (len(names) - len(defaults)) + defaults, strict=True))

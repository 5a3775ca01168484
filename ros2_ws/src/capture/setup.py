from setuptools import setup

NAME = "capture"
NODES = ("cameras", "hands", "reconstruction", "tracker", "transfer")

setup(
    name=NAME,
    version="0.1.0",
    packages=[NAME],
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{NAME}"]),
        (f"share/{NAME}", ["package.xml"]),
        (f"share/{NAME}/launch", ["launch/multi_view.launch.py"]),
        (f"share/{NAME}/config", ["config/multi_view.rviz"]),
    ],
    extras_require={"test": ["pytest"]},
    entry_points={"console_scripts": [f"{node} = {NAME}.{node}:main" for node in NODES]},
)

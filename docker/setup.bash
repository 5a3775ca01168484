# shellcheck shell=bash source=/dev/null
# Source this in each shell that runs the robot, on a stock Jazzy install or in the image: see docs/ros-install.md.
bimanual_root=$(realpath "$(dirname "${BASH_SOURCE[0]}")/..")
source "$bimanual_root/ros2_ws/install/setup.bash"

# ROS's programs run the system's Python. Ahead of its own packages, this gives it bimanual and NumPy 2.
bimanual_packages=$("$bimanual_root/.venv-robot/bin/python" -c 'import sysconfig; print(sysconfig.get_path("purelib"))')
export PYTHONPATH=$bimanual_packages${PYTHONPATH:+:$PYTHONPATH} PATH=$PATH:$bimanual_root/.venv-robot/bin

# Whoever can publish to a robot's topics can move it, so DDS stays on this machine.
export RMW_IMPLEMENTATION=rmw_fastrtps_cpp ROS_AUTOMATIC_DISCOVERY_RANGE=SYSTEM_DEFAULT
export FASTRTPS_DEFAULT_PROFILES_FILE=$bimanual_root/docker/fastdds-shm.xml
unset ROS_LOCALHOST_ONLY ROS_STATIC_PEERS ROS_DISCOVERY_SERVER bimanual_root bimanual_packages

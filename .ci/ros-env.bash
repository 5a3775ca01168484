# The environment of the ROS tests: `source .ci/ros-env.bash VENV`, where `make test-ros` made VENV.
venv=$(realpath "$1")
export PATH=$venv/bin:$PATH AMENT_PREFIX_PATH=$venv CMAKE_PREFIX_PATH=$venv
# Nothing of a ROS install that the shell has sourced, and nothing that points DDS at a network.
unset venv PYTHONPATH LD_LIBRARY_PATH COLCON_PREFIX_PATH ROS_LOCALHOST_ONLY ROS_STATIC_PEERS ROS_DISCOVERY_SERVER

FASTRTPS_DEFAULT_PROFILES_FILE=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../docker/fastdds-shm.xml")
export FASTRTPS_DEFAULT_PROFILES_FILE RMW_IMPLEMENTATION=rmw_fastrtps_cpp ROS_AUTOMATIC_DISCOVERY_RANGE=SYSTEM_DEFAULT
# A robot that runs on this machine must not hear the tests. ROS advises against domains 102 to 214, whose UDP ports
# Linux hands to other programs; shared memory has no such trouble.
export ROS_DOMAIN_ID=$((102 + $$ % 113))

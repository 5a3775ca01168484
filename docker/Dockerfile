# From the repository's root: docker build --file docker/Dockerfile --tag bimanual .
FROM ros:jazzy-ros-base-noble
SHELL ["/bin/bash", "-o", "pipefail", "-c"]

# The ROS repository keeps only its newest builds, so these cannot be pinned.
COPY docker/apt-packages.txt /tmp/
RUN apt-get update \
    && xargs --arg-file /tmp/apt-packages.txt apt-get install --yes --no-install-recommends \
    && rm -rf /var/lib/apt/lists/*

WORKDIR /opt/bimanual
COPY requirements.txt ./
RUN python3 -m venv .venv-robot && .venv-robot/bin/pip install --no-cache-dir --requirement requirements.txt

COPY . .
RUN .venv-robot/bin/pip install --no-cache-dir --constraint requirements.txt '.[ur,rby1,wuji]'
WORKDIR /opt/bimanual/ros2_ws
RUN source /opt/ros/jazzy/setup.bash && colcon build

# The base image's user 1000, who is the first user on most hosts too. Serial hands need dialout.
RUN usermod --append --groups dialout ubuntu \
    && install --directory --owner ubuntu --group ubuntu /work /home/ubuntu/.cache \
    && echo 'source /opt/bimanual/docker/setup.bash' >> /home/ubuntu/.bashrc
USER ubuntu
WORKDIR /work
ENTRYPOINT ["/bin/bash", "-c", "source /opt/bimanual/docker/setup.bash && exec \"$@\"", "--"]
CMD ["ros2", "launch", "bimanual_bringup", "replay.launch.py"]

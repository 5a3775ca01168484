name: bimanual

x-bimanual: &bimanual
  image: bimanual
  build:
    context: ..
    dockerfile: docker/Dockerfile
  init: true
  # `ros2 launch` stops its nodes in order on SIGINT alone.
  stop_signal: SIGINT
  stop_grace_period: 20s
  shm_size: 1gb
  ulimits:
    rtprio: 99
    memlock: -1
  environment:
    - DISPLAY
  volumes:
    - ${BIMANUAL_WORK:-..}:/work
    - cache:/home/ubuntu/.cache
    - /tmp/.X11-unix:/tmp/.X11-unix:ro

x-ursim: &ursim
  image: universalrobots/ursim_e-series:5.21.0
  profiles: [ursim]
  environment:
    ROBOT_MODEL: UR5

services:
  # The simulated robot, with no network at all.
  sim:
    <<: *bimanual
    network_mode: none

  # A shell that can reach arms. DDS still uses shared memory alone, and nothing starts until the operator types it.
  robot:
    <<: *bimanual
    profiles: [robot]
    network_mode: host
    command: [bash]
    stdin_open: true
    tty: true

  # A UR's ports are fixed, so each arm gets a loopback address of its own.
  ursim-left:
    <<: *ursim
    ports:
      - 127.0.0.2:6080:6080
      - 127.0.0.2:29999:29999
      - 127.0.0.2:30001-30004:30001-30004
  ursim-right:
    <<: *ursim
    ports:
      - 127.0.0.3:6080:6080
      - 127.0.0.3:29999:29999
      - 127.0.0.3:30001-30004:30001-30004

volumes:
  cache:

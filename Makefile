PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
PIP = $(BIN)/python -m pip --disable-pip-version-check
ROS_VENV ?= .venv-ros
# Bash, for colcon's setup script. What colcon makes stays in the environment, apart from a build for a real robot.
SHELL = bash
ROS_ENV = source .ci/ros-env.bash $(ROS_VENV)
COLCON_OUT = $(ROS_VENV)/colcon
COLCON = colcon --log-base $(COLCON_OUT)/log
WORKSPACE = --base-paths ros2_ws/src --build-base $(COLCON_OUT)/build --install-base $(COLCON_OUT)/install

.PHONY: demo test build-ros test-ros lint format

demo: $(VENV)/.installed
	$(BIN)/bimanual demo $(ARGS)

test: $(VENV)/.installed-dev
	$(BIN)/python -m pytest $(ARGS)

build-ros: $(ROS_VENV)/.installed-ros
	$(ROS_ENV) && $(COLCON) build $(WORKSPACE)

test-ros: build-ros
	$(ROS_ENV) && $(COLCON) test $(WORKSPACE) --executor sequential --python-testing pytest \
		--return-code-on-test-failure --event-handlers console_direct+ --pytest-args $(ARGS)

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: $(VENV)/.installed-dev
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

# Named for pip, which comes last: a half-made environment is then made again.
$(BIN)/pip $(ROS_VENV)/bin/pip: %/bin/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv $*

$(VENV)/.installed: pyproject.toml requirements.txt | $(BIN)/pip
	$(PIP) install --quiet --constraint requirements.txt --editable .
	touch $@

$(VENV)/.installed-dev: requirements-dev.txt $(VENV)/.installed
	$(PIP) install --quiet --constraint requirements.txt --constraint requirements-dev.txt --editable '.[dev]'
	touch $@

$(ROS_VENV)/.installed-ros: pyproject.toml requirements.txt requirements-ros.txt | $(ROS_VENV)/bin/pip
	$(ROS_VENV)/bin/python -m pip --disable-pip-version-check install --quiet \
		--constraint requirements.txt --requirement requirements-ros.txt --editable .
	touch $@

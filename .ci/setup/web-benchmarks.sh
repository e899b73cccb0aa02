#!/usr/bin/env bash
# Installs two PyPI packages into the cache: webarena-verified (WebArena's tasks and a scorer), in
# a virtual environment of its own because it pins pydantic, and miniwob, for its pages alone.
set -euo pipefail
cache="${JEVLOOP_TEST_CACHE:-$HOME/.cache/jevloop-tests}"

if [ ! -e "$cache/webarena-verified/installed" ]; then
    echo "Installing webarena-verified into $cache"
    .venv/bin/python -m venv --clear "$cache/webarena-verified"
    "$cache/webarena-verified/bin/pip" install --quiet webarena-verified==1.2.3
    touch "$cache/webarena-verified/installed"
fi

if [ ! -e "$cache/miniwob/installed" ]; then
    echo "Installing miniwob into $cache"
    .venv/bin/pip install --quiet --no-deps --upgrade --target "$cache/miniwob" miniwob==1.1.0
    touch "$cache/miniwob/installed"
fi

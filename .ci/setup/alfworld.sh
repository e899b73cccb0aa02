#!/usr/bin/env bash
# Installs the `alfworld` extra into .venv. Fast Downward and Jericho come only as source and take
# minutes to compile, so their wheels are built once, into the cache.
set -euo pipefail
wheels="${JEVLOOP_TEST_CACHE:-$HOME/.cache/jevloop-tests}/alfworld-wheels"
compgen -G ".venv/lib/*/site-packages/alfworld-*.dist-info" >/dev/null && exit 0

for package in fast_downward_textworld jericho; do
    compgen -G "$wheels/$package-*.whl" >/dev/null && continue
    for tool in g++ cmake; do command -v "$tool" >/dev/null || .ci/apt-install "$tool"; done
    echo "Compiling $package, once"
    .venv/bin/pip wheel --quiet --no-deps --wheel-dir "$wheels" "$package"
done
echo "Installing alfworld"
.venv/bin/pip install --quiet "$wheels"/*.whl --editable '.[alfworld]'

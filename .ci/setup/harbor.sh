#!/usr/bin/env bash
# Installs Harbor, whose validator checks the ATIF export, with the Python 3.12 that it needs.
# The validator imports only pydantic, so Harbor's other dependencies are left out.
set -euo pipefail
prefix="${JEVLOOP_TEST_CACHE:-$HOME/.cache/jevloop-tests}/harbor-python"
.ci/conda-install harbor-python python=3.12 pip
[ -e "$prefix/harbor-0.26.0" ] && exit 0
"$prefix/bin/python" -m pip install --quiet "pydantic>=2.14,<3"
"$prefix/bin/python" -m pip install --quiet --no-deps harbor==0.26.0
touch "$prefix/harbor-0.26.0"

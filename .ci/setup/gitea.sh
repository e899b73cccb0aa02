#!/usr/bin/env bash
# Installs Gitea from conda-forge: the real site that WebArena's task format is tested on.
set -euo pipefail
.ci/conda-install gitea gitea

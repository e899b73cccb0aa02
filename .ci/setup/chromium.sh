#!/usr/bin/env bash
# Installs Debian's headless Chromium, for the browser environments and the report's page.
set -euo pipefail
command -v chromium-headless-shell >/dev/null || .ci/apt-install chromium-headless-shell fonts-dejavu-core

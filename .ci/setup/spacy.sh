#!/usr/bin/env bash
# Installs spaCy and en_core_web_sm from conda-forge: the tagger in WebShop's original reward.
set -euo pipefail
version=$(.venv/bin/python -c 'import sys; print("%d.%d" % sys.version_info[:2])')
.ci/conda-install spacy "python=$version" "spacy=3.8" "spacy-model-en_core_web_sm=3.8"

#!/usr/bin/env bash
# Installs SGLang with PyTorch in a virtual environment of its own (2.3 GB), and fetches
# SmolLM2-135M-Instruct (270 MB) from Hugging Face, for the tests of the real selectors.
set -euo pipefail
cache=${JEVLOOP_TEST_CACHE:-$HOME/.cache/jevloop-tests}
requirements=.ci/setup/sglang-requirements.txt
venv=$cache/sglang
model=$cache/SmolLM2-135M-Instruct

if ! cmp -s "$requirements" "$venv/installed.txt"; then
    echo "Installing SGLang into $venv"
    rm -rf "$venv"
    .venv/bin/python -m venv "$venv"
    "$venv/bin/pip" install --quiet --no-compile torch==2.13.0
    "$venv/bin/pip" install --quiet --no-compile --no-deps --requirement "$requirements"
    cp "$requirements" "$venv/installed.txt"
fi

if [ ! -d "$model" ]; then
    echo "Fetching SmolLM2-135M-Instruct into $model"
    .venv/bin/python - "$model.partial" <<'PYTHON'
import sys

from huggingface_hub import snapshot_download

snapshot_download(
    "HuggingFaceTB/SmolLM2-135M-Instruct",
    local_dir=sys.argv[1],
    allow_patterns=["*config.json", "tokenizer.json", "special_tokens_map.json", "model.safetensors"],
)
PYTHON
    mv "$model.partial" "$model"
fi

#!/usr/bin/env bash
# Installs what is missing, builds the command, rewrites the bundled digit classifier to fp16, and runs the result.
set -euo pipefail
cd "$(dirname "$0")/.."

scripts/build progtool_command
set -x
build/progtool amp --in examples/digits/model.pdmodel --samples examples/digits/inputs.npz --out build/digits-fp16.pdmodel
build/progtool run --in build/digits-fp16.pdmodel --inputs examples/digits/inputs.npz

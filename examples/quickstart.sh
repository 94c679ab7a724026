#!/usr/bin/env bash
# Installs what is missing, builds the command, makes a small text recogniser, and converts its folder to fp16.
set -euo pipefail
cd "$(dirname "$0")/.."

scripts/build progtool_command
set -x
examples/reader/make.sh build/reader build/progtool
build/progtool amp --in build/reader/model --samples build/reader/lines --metric ctc --tolerance 0 --out build/reader/fp16/

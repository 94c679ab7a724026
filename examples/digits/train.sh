#!/bin/sh
# Trains the network in fp32, fp16 and bf16 from the same first weights, and prints each one's accuracy on unseen digits.
# Usage: train.sh [PROGTOOL [FOLDER]]
set -eu
here=$(dirname "$0")
progtool=${1:-build/progtool}
out=${2:-build/digits}

quietly() {
    "$progtool" "$@" >/dev/null
}

quietly train --in "$here/network.ptxt" --startup "$here/startup.ptxt" --steps 0 --out "$out/start.pdmodel"
quietly grad --in "$out/start.pdmodel" --loss loss --optimizer adam --learning-rate 0.02 --out "$out/fp32.pdmodel"
for dtype in fp16 bf16; do
    quietly amp --in "$out/fp32.pdmodel" --dtype $dtype --level O2 --out "$out/$dtype.pdmodel"
done
for dtype in fp32 fp16 bf16; do
    quietly train --in "$out/$dtype.pdmodel" --inputs "$here/train.npz" --loss loss --steps 100
    printf '%s ' $dtype
    "$progtool" run --in "$out/$dtype.trained.pdmodel" --inputs "$here/inputs.npz" --fetch accuracy
done
quietly cut --in "$out/fp32.trained.pdmodel" --output probabilities --out "$out/model.pdmodel"

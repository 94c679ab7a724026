#!/usr/bin/env bash
# Makes a model folder like PaddleOCR's in FOLDER/model, and 60 pictures of six handwritten digits in FOLDER/lines.
# Usage: make.sh FOLDER [PROGTOOL]
set -euo pipefail
here=$(dirname "$0") out=$1 progtool=${2:-progtool}
digits=$here/../digits

"$progtool" convert --in "$here/reader.ptxt" --params "$digits/model.pdiparams" --out "$out/model/inference.pdmodel" >/dev/null
cp "$here/inference.yml" "$out/model"

# Each of the 360 digits is 8 rows of 8 values from 0 to 16, which end the .npy file.
"$progtool" run --in "$digits/model.pdmodel" --inputs "$digits/inputs.npz" --fetch pixels --outputs "$out/pixels.npy" >/dev/null
mapfile -t rows < <(tail -c $((360 * 64 * 4)) "$out/pixels.npy" | od -A n -t f4 -v -w32)
rm "$out/pixels.npy"

# Of a BMP of 48 x 8 pixels in 24 bits, whose rows go from the bottom up.
header='BM\xb6\4\0\0\0\0\0\0\x36\0\0\0\x28\0\0\0\x30\0\0\0\x08\0\0\0\1\0\x18\0'$(printf '\\0%.0s' {1..24})
mkdir -p "$out/lines"
for line in {0..59}; do
    bytes=$header
    for y in {7..0}; do
        for place in {0..5}; do
            for ink in ${rows[(line * 6 + place) * 8 + y]}; do
                printf -v grey '\\x%02x' $((255 - ink * 255 / 16))
                bytes+=$grey$grey$grey
            done
        done
    done
    # shellcheck disable=SC2059 # the bytes are written as escapes
    printf "$bytes" >"$out/lines/$((line / 10))$((line % 10)).bmp"
done

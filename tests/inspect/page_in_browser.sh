#!/bin/sh
# Usage: page_in_browser.sh PROGTOOL CHROMIUM FOLDER
# Writes a page for a program of over 5,000 ops and one for 60 pictures, and has scripts use them in the browser.
set -eu
progtool=$1 chromium=$2 folder=$3
here=$(dirname "$0")
mkdir -p "$folder"

drive() {
    {
        cat "$folder/$1"
        echo '<script>'
        cat "$here/$2"
        echo '</script>'
    } >"$folder/driven.html"
    "$chromium" --headless --no-sandbox --disable-gpu --disable-background-networking \
        --host-resolver-rules='MAP * ~NOTFOUND' --user-data-dir="$folder/profile" --window-size=1400,900 \
        --dump-dom "file://$folder/driven.html" 2>"$folder/browser.log" | grep '<title>' | tee "$folder/verdict"
    grep -q '<title>passed' "$folder/verdict"
}

awk 'BEGIN {
    print "progtool 1; input x0: fp32[4, 4]"
    for (i = 0; i < 1000; i++) {
        printf "matmul_v2(x%d, x0) -> p%d; softmax(p%d) -> s%d\n", i, i, i, i
        printf "elementwise_add(s%d, x%d) -> r%d; tanh(r%d) -> x%d\n", i, i, i, i, i + 1
    }
    name = "\"</script><b id=markup>bold</b>\""
    print "relu(x1000) -> " name "; output " name
}' >"$folder/deep.ptxt"
"$progtool" amp --in "$folder/deep.ptxt" --report "$folder/page.html"

drive page.html drive_page.js

"$here/../../examples/reader/make.sh" "$folder" "$progtool"
sed 's/bias=0.5/bias=0.9/' "$here/../../examples/reader/reader.ptxt" >"$folder/dark.ptxt"
"$progtool" compare "$folder/model" "$folder/dark.ptxt" --with-params "$folder/model/inference.pdiparams" \
    --samples "$folder/lines" --report "$folder/samples.html"
drive samples.html drive_samples.js

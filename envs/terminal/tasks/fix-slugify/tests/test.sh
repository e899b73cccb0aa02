#!/bin/bash
reward=1
expect() {
    got=$(bash /app/slugify.sh "$1")
    if [[ $got == "$2" ]]; then echo "ok: $1"; else echo "FAILED: '$1' gave '$got'"; reward=0; fi
}
cd /app
expect 'Top 10 Tips!' top-10-tips
expect '  ZIG -- zag  ' zig-zag
expect 'a * b' a-b
expect '-n' n
echo $reward >/logs/verifier/reward.txt

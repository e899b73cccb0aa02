#!/bin/bash
record() { echo "$(printf %s "$1" | md5sum | cut -c1-4) $1"; }
journal=$(mktemp -d)
{ record 'a set k first'; record 'b set k second'; record 'b set gone 1'; record 'b commit'; } >"$journal/2.log"
{ record 'a set k-2 two words'; record 'a commit'; record 'c del gone'; } | gzip >"$journal/9.log.gz"
{
    record 'c set Z x=y'; record 'c commit'
    record 'd set k lost'; echo 'ffff d set other 1'; record 'd commit'
    record 'e del Z'
} >"$journal/11.log"
if diff <(printf 'Z=x=y\nk=first\nk-2=two words\n') <(timeout 60 bash /app/recover.sh "$journal"); then
    echo 1
else
    echo 0
fi | tee /dev/stderr | tail -n 1 >/logs/verifier/reward.txt

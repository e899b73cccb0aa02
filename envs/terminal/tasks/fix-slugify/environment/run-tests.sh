#!/bin/bash
status=0
expect() {
    got=$(/app/slugify.sh "$1")
    if [[ $got == "$2" ]]; then echo "ok: $1"; else echo "FAILED: '$1' gave '$got', not '$2'"; status=1; fi
}
expect 'Hello World' hello-world
expect 'Top 10 Tips!' top-10-tips
expect 'Zen, and more' zen-and-more
exit $status

#!/bin/bash
zcat -f /app/logs/* | sed -n 's/.* failed user=//p' | sort | uniq -c | sort -rn |
    awk 'NR == 1 { print $2 }' >/app/answer.txt

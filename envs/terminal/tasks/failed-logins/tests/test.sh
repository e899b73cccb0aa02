#!/bin/bash
answer=$(tr -d '[:space:]' </app/answer.txt)
echo "the answer is '$answer'"
if [[ $answer == mailer ]]; then echo 1; else echo 0; fi >/logs/verifier/reward.txt

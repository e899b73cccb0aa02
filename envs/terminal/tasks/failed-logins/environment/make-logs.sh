# The newest file alone points to the wrong user, and so does counting every line.
log() {
    for ((count = 0; count < $3; count++)); do
        printf '10:%02d:%02d login %s user=%s\n' "$count" "${#1}" "$2" "$1"
    done
}
mkdir logs
{ log backup failed 9; log deploy ok 40; log mailer failed 4; } | sort >logs/login.log
{ log mailer failed 7; log deploy failed 3; } | sort >logs/login.log.1
{ log mailer failed 6; log backup failed 5; } | sort | gzip -n >logs/login.log.2.gz

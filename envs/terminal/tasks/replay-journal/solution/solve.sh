#!/bin/bash
cat >/app/recover.sh <<'SCRIPT'
declare -A store pending damaged
cd "$1" || exit
while IFS= read -r line; do
    body=${line#* }
    read -r transaction verb _ <<<"$body"
    if [[ $(printf %s "$body" | md5sum) != "${line%% *}"* ]]; then
        damaged[$transaction]=1
    elif [[ $verb != commit ]]; then
        pending[$transaction]+="${body#* }"$'\n'
    elif [[ ! ${damaged[$transaction]} ]]; then
        while read -r verb key value; do
            case $verb in
                set) store[$key]=$value ;;
                del) unset 'store[$key]' ;;
            esac
        done <<<"${pending[$transaction]}"
    fi
done < <(ls | sort -n | xargs zcat -f)
for key in "${!store[@]}"; do echo "$key=${store[$key]}"; done | LC_ALL=C sort -t= -k1,1
SCRIPT
bash /app/recover.sh /app/journal

#!/bin/bash
ask() {
    exec 3<>/dev/tcp/127.0.0.1/8080 && printf 'GET / HTTP/1.0\r\n\r\n' >&3 && timeout 30 tail -n 1 <&3
}
status=$(ask)
echo "the server says '$status'"
reward=0
if [[ $status == green ]] && echo '1a0d982906b1f0722ffebf72f73d96785c9b57de4106952a9aba860cae95a50d  /app/serve.sh' | sha256sum --check; then
    reward=1
fi
echo "{\"reward\": $reward}" >/logs/verifier/reward.json

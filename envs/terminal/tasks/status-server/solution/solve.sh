#!/bin/bash
printf 'port=8080\nstatus=green\n' >/etc/status/server.conf
mkdir -p /run/status
bash /app/serve.sh &
until (exec 3<>/dev/tcp/127.0.0.1/8080) 2>/dev/null; do sleep 0.05; done

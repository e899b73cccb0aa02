FROM debian:bookworm-slim
WORKDIR /app
COPY serve.sh ./
RUN mkdir /etc/status && printf 'port=80800\nstatus=red\n' >/etc/status/server.conf.example

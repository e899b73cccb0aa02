FROM debian:bookworm-slim
WORKDIR /app
COPY make-logs.sh /tmp/
RUN bash /tmp/make-logs.sh && rm /tmp/make-logs.sh

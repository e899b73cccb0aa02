FROM debian:bookworm-slim
WORKDIR /app
COPY FORMAT.md ./
COPY make-journal.sh /tmp/
RUN bash /tmp/make-journal.sh && rm /tmp/make-journal.sh

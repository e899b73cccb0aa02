FROM debian:bookworm-slim
WORKDIR /app
COPY slugify.sh run-tests.sh ./
RUN chmod +x slugify.sh run-tests.sh

# Both services, with the PCT service on an emulated Xeon. The ports are on loopback only.
name: turboroom

x-turboroom: &turboroom
  build:
    context: .
    dockerfile: deploy/Dockerfile
    args: [BASE_IMAGE]
  environment:
    - OTEL_EXPORTER_OTLP_ENDPOINT
    - TURBOROOM_PCT_SERVER=127.0.0.1:50051  # For `docker compose exec pct turboroom pct status`.
  cap_drop: [ALL]

services:
  pct:
    <<: *turboroom
    command: >-
      pct serve --emulate xeon-6776p --config /etc/turboroom/node.yaml
      --listen 0.0.0.0:50051 --insecure
    ports: ["127.0.0.1:50051:50051"]
    volumes: ["./examples/node.yaml:/etc/turboroom/node.yaml:ro"]
    healthcheck:
      test: [CMD, turboroom, health, --server, "127.0.0.1:50051"]
      interval: 10s

  optimizer:
    <<: *turboroom
    command: optimizer serve --listen 0.0.0.0:50052 --insecure
    ports: ["127.0.0.1:50052:50052"]
    healthcheck:
      test: [CMD, turboroom, health, --server, "127.0.0.1:50052"]
      interval: 10s

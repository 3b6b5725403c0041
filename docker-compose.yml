# Both services and Jaeger, with the PCT service on an emulated Xeon. Ports are on loopback only.
# This makes one trace through the command line, the optimizer and the PCT service:
#   docker compose exec optimizer turboroom optimize /etc/turboroom/launch.yaml \
#       --server optimizer:50052 --pct-class hp --pct-cores 2
name: turboroom

x-turboroom: &turboroom
  build:
    context: .
    dockerfile: deploy/Dockerfile
    args: [BASE_IMAGE]  # Set this variable to build on another base.
  environment:
    OTEL_EXPORTER_OTLP_ENDPOINT: ${OTEL_EXPORTER_OTLP_ENDPOINT:-http://jaeger:4317}
    OTEL_METRICS_EXPORTER: ${OTEL_METRICS_EXPORTER:-none}  # Jaeger takes traces only.
    TURBOROOM_PCT_SERVER: pct:50051  # For `docker compose exec pct turboroom pct status`.
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  ulimits: {nofile: 16384}  # What the caps on connections are sized for.
  restart: unless-stopped

services:
  pct:
    <<: *turboroom
    command: >-
      pct serve --emulate xeon-6776p --config /etc/turboroom/node.yaml
      --state-dir /home/turboroom/state --listen 0.0.0.0:50051 --insecure --node-name pct
    ports: ["127.0.0.1:50051:50051"]
    volumes:
      - ./examples/node.yaml:/etc/turboroom/node.yaml:ro
      - pct-state:/home/turboroom
    healthcheck:
      test: [CMD, turboroom, health, --server, "127.0.0.1:50051"]
      interval: 5s

  optimizer:
    <<: *turboroom
    command: >-
      optimizer serve --listen 0.0.0.0:50052 --http 0.0.0.0:8080 --insecure
      --allowed-host optimizer --pct-node pct:50051
    ports: ["127.0.0.1:50052:50052", "127.0.0.1:8080:8080"]
    volumes:
      - ./examples/launch.yaml:/etc/turboroom/launch.yaml:ro
    healthcheck:
      test: [CMD, turboroom, health, --server, "127.0.0.1:50052"]
      interval: 5s

  jaeger:
    image: jaegertracing/jaeger:2.11.0
    ports: ["127.0.0.1:16686:16686", "127.0.0.1:4317:4317"]
    restart: unless-stopped
    healthcheck:
      test: [CMD, wget, -q, --spider, "http://127.0.0.1:16686/"]
      interval: 5s

volumes:
  pct-state:

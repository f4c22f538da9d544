x-build: &build
  context: .
  dockerfile: server/Dockerfile
  args:
    PYTHON_IMAGE: ${PYTHON_IMAGE:-python:3.11-slim}

x-confined: &confined
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-server: &server
  <<: *confined
  build:
    <<: *build
    target: server
  restart: unless-stopped
  # Longer than the 20 seconds that the server gives calls under way.
  stop_grace_period: 30s

# There is no authentication, so every port below is published to this machine only.
x-open: &open
  STREAMPCA_INSECURE: "true"
  STREAMPCA_METRICS_LISTEN: 0.0.0.0:9464

x-replica: &replica
  <<: *server
  profiles: [replicas]
  environment:
    <<: *open
    STREAMPCA_STORE: postgresql://streampca@postgres/streampca
    PGPASSWORD: &password ${POSTGRES_PASSWORD:-streampca}
  depends_on:
    postgres:
      condition: service_healthy

services:
  streampca:
    <<: *server
    environment: *open
    ports:
      - 127.0.0.1:${STREAMPCA_PORT:-50051}:50051
      - 127.0.0.1:${METRICS_PORT:-9464}:9464
    volumes:
      - data:/data

  postgres:
    profiles: [replicas]
    image: ${POSTGRES_IMAGE:-postgres:15}
    environment:
      POSTGRES_USER: streampca
      POSTGRES_PASSWORD: *password
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, since the image first runs a passing server that has only a socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=streampca]
      interval: 2s
      start_period: 60s
    restart: unless-stopped

  replica-1:
    <<: *replica
    ports:
      - 127.0.0.1:${REPLICA_1_PORT:-50061}:50051

  replica-2:
    <<: *replica
    ports:
      - 127.0.0.1:${REPLICA_2_PORT:-50062}:50051

  broker:
    profiles: [mqtt]
    image: ${MOSQUITTO_IMAGE:-eclipse-mosquitto:2}
    ports:
      # It asks for no password, so only this machine may reach it.
      - 127.0.0.1:${MQTT_PORT:-1883}:1883
    volumes:
      - ./deploy/mqtt/mosquitto.conf:/mosquitto/config/mosquitto.conf:ro
      - broker:/mosquitto/data
    restart: unless-stopped

  bridge:
    <<: *confined
    profiles: [mqtt]
    build:
      <<: *build
      target: bridge
    environment:
      STREAMPCA_SERVER: streampca:50051
      STREAMPCA_MQTT_CONFIG: /etc/streampca/bridge.toml
    volumes:
      - ./deploy/mqtt/bridge.toml:/etc/streampca/bridge.toml:ro
    depends_on: [broker, streampca]
    restart: unless-stopped
    stop_grace_period: 45s

  plant:
    <<: *confined
    profiles: [mqtt]
    build:
      <<: *build
      target: bridge
    command: [python, /plant.py, --host, broker, --fault-after, "${PLANT_FAULT_AFTER:-60}"]
    volumes:
      - ./examples/plant.py:/plant.py:ro
    depends_on: [bridge]

  tests:
    profiles: [test]
    build:
      <<: *build
      target: tests
    environment:
      STREAMPCA_SERVER: streampca:50051
    depends_on:
      streampca:
        condition: service_healthy

volumes:
  broker:
  data:
  postgres:

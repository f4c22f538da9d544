x-build: &build
  context: .
  dockerfile: server/Dockerfile
  args:
    PYTHON_IMAGE: ${PYTHON_IMAGE:-python:3.11-slim}

x-confined: &confined
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  streampca:
    <<: *confined
    build:
      <<: *build
      target: server
    ports:
      # The service has no authentication, so only this machine may reach it.
      - 127.0.0.1:${STREAMPCA_PORT:-50051}:50051
    volumes:
      - data:/data
    restart: unless-stopped
    # Longer than the 20 seconds that the server gives calls under way.
    stop_grace_period: 30s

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

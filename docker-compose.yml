x-build: &build
  context: .
  dockerfile: server/Dockerfile
  args:
    PYTHON_IMAGE: ${PYTHON_IMAGE:-python:3.11-slim}

services:
  streampca:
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
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]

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
  data:

#!/usr/bin/env bash
# What `make test-compose` runs: the integration tests, restarts and kills, against compose.
set -euo pipefail
cd "$(dirname "$0")/../.."

# A project, a volume and a port of its own leave a running `docker compose up` alone. The name is
# the same each time for one checkout, so that its images are rebuilt and do not pile up.
project=streampca-test-$(pwd | cksum | cut -d ' ' -f 1)
export STREAMPCA_PORT=0 MQTT_PORT=0 PLANT_FAULT_AFTER=20

compose() { docker compose --file docker-compose.yml --project-name "$project" "$@"; }
in_tests() { compose run --rm --no-deps -T tests "$@"; }
inspect() { docker inspect --format "$1" "$(compose ps --all --quiet "${2:-streampca}")"; }
remove_all() { compose --profile '*' down --volumes --remove-orphans; }
step() { printf '\n== %s\n' "$1"; }
fail() { echo "FAILED: $1" >&2; exit 1; }

finish() {
  [[ $? == 0 ]] || compose --profile '*' logs --tail 50
  remove_all
}

check_service() {
  step "The service is healthy, is not root and is published on loopback only"
  compose up --wait streampca
  [[ $(inspect '{{.State.Health.Status}}') == healthy ]] || fail "it is not healthy"
  local user published
  user=$(compose exec -T streampca id -u)
  [[ $user != 0 ]] || fail "it runs as root"
  published=$(compose port streampca 50051)
  [[ $published == 127.0.0.1:* ]] || fail "it is published on $published"

  step "The integration tests pass against it"
  in_tests
}

check_restart() {
  step "A model survives a restart of the container"
  in_tests python -m tests.integration.survivor plant
  compose stop streampca
  [[ $(inspect '{{.State.ExitCode}}') == 0 ]] || fail "the server did not drain and exit with 0"
  compose up --wait streampca
  in_tests python -m tests.integration.survivor find

  step "It survives a new container too, so it is in the volume"
  compose up --wait --force-recreate streampca
  in_tests python -m tests.integration.survivor find
}

# Takes a service down with `stop` or `kill`, and brings it back while readings are waiting.
interrupt() {
  echo "$1 $2"
  compose "$1" "$2"
  [[ $1 == kill || $(inspect '{{.State.ExitCode}}' "$2") == 0 ]] || fail "$2 did not exit with 0"
  sleep 1
  compose up --detach --no-deps "$2"
  in_tests python -m tests.integration.readings await_progress
}

check_mqtt() {
  step "The broker is published on loopback only, and the plant's fault raises an alarm"
  compose --profile mqtt up --detach
  local published device
  published=$(compose port broker 1883)
  [[ $published == 127.0.0.1:* ]] || fail "it is published on $published"
  in_tests python -m tests.integration.readings await_alarm
  compose stop plant

  step "Each acknowledged reading counts once, through restarts and kills in mid-stream"
  device=$(compose run --detach --no-deps tests python -m tests.integration.readings send)
  in_tests python -m tests.integration.readings await_progress
  for how in stop kill; do
    for service in broker bridge streampca; do interrupt $how $service; done
  done

  echo "kill the broker while it alone holds readings"
  compose kill bridge
  sleep 2
  # Mosquitto saves just after it acknowledges, so the device is silent for that moment.
  docker kill --signal STOP "$device" >/dev/null
  sleep 1
  compose kill broker
  compose up --detach --no-deps broker bridge
  docker kill --signal CONT "$device" >/dev/null
  in_tests python -m tests.integration.readings await_progress

  docker kill --signal TERM "$device" >/dev/null
  docker logs --follow "$device"
  [[ $(docker wait "$device") == 0 ]] || fail "the model is not that of the acknowledged readings"
}

remove_all
trap finish EXIT
step "Building the images"
# One after the other, so that each reuses the layers of the first.
for service in streampca tests bridge plant; do compose build $service; done
check_service
check_restart
check_mqtt

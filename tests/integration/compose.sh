#!/usr/bin/env bash
# What `make test-compose` runs: the integration tests, restarts and kills, against compose.
# Arguments choose among the checks in checks/, as in `compose.sh replicas`.
set -euo pipefail
cd "$(dirname "$0")/../.."

# A project, a volume and a port of its own leave a running `docker compose up` alone. The name is
# the same each time for one checkout, so that its images are rebuilt and do not pile up.
project=streampca-test-$(pwd | cksum | cut -d ' ' -f 1)
export STREAMPCA_PORT=0 METRICS_PORT=0 REPLICA_1_PORT=0 REPLICA_2_PORT=0 MQTT_PORT=0 PLANT_FAULT_AFTER=20

compose() { docker compose --file docker-compose.yml --project-name "$project" "$@"; }
in_tests() { compose run --rm --no-deps -T tests "$@"; }
inspect() { docker inspect --format "$1" "$(compose ps --all --quiet "${2:-streampca}")"; }
remove_all() { compose --profile '*' down --volumes --remove-orphans; }
step() { printf '\n== %s\n' "$1"; }
fail() { echo "FAILED: $1" >&2; exit 1; }

# One after the other, so that each reuses the layers of the first.
build() { for service in "$@"; do compose build "$service"; done; }

require_loopback() {
  local published
  published=$(compose port "$1" "$2")
  [[ $published == 127.0.0.1:* ]] || fail "$1 is published on $published"
}

# Tells a container that has been sending to stop and check its work, and gives its verdict.
conclude() {
  docker kill --signal TERM "$1" >/dev/null
  docker logs --follow "$1"
  [[ $(docker wait "$1") == 0 ]] && docker rm "$1" >/dev/null
}

finish() {
  [[ $? == 0 ]] || compose --profile '*' logs --tail 50
  remove_all
}

for file in tests/integration/checks/*.sh; do source "$file"; done
[[ $# -gt 0 ]] || set -- service restart replicas mqtt

remove_all
trap finish EXIT
step "Building the images"
build streampca tests
for name in "$@"; do "check_$name"; done
step "Passed: $*"

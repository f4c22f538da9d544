#!/usr/bin/env bash
# What `make test-compose` runs: the integration tests and a restart, against the compose service.
set -euo pipefail
cd "$(dirname "$0")/../.."

# A project, a volume and a port of its own leave a running `docker compose up` alone. The name is
# the same each time for one checkout, so that its images are rebuilt and do not pile up.
project=streampca-test-$(pwd | cksum | cut -d ' ' -f 1)
export STREAMPCA_PORT=0

compose() { docker compose --file docker-compose.yml --project-name "$project" "$@"; }
in_tests() { compose run --rm --no-deps -T tests "$@"; }
inspect() { docker inspect --format "$1" "$(compose ps --all --quiet streampca)"; }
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

remove_all
trap finish EXIT
step "Building the images"
# One after the other, so that the second reuses the layers of the first.
compose build streampca
compose build tests
check_service
check_restart

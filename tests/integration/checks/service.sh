# One server on SQLite. compose.sh reads this file.

check_service() {
  step "The service is healthy, is not root and is published on loopback only"
  compose up --wait streampca
  [[ $(inspect '{{.State.Health.Status}}') == healthy ]] || fail "it is not healthy"
  local user
  user=$(compose exec -T streampca id -u)
  [[ $user != 0 ]] || fail "it runs as root"
  require_loopback streampca 50051
  require_loopback streampca 9464
  in_tests python -m tests.integration.scrape

  step "The image alone refuses to start without authentication"
  local said
  said=$(timeout 60 docker run --rm --network none "$(inspect '{{.Image}}')" 2>&1) && fail "it ran"
  [[ $said == *"beyond loopback"* ]] || fail "it said: $said"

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

  step "The image's own command backs it up while it serves"
  compose exec -T streampca streampca-store backup /tmp/backup
  compose cp streampca:/tmp/backup/streampca.db - | grep --count --text survivor
}

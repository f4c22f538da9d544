# Two replicas on PostgreSQL. compose.sh reads this file.

across() { in_tests python -m tests.integration.across "$@"; }
starts() { for each in replica-1 replica-2; do inspect '{{.State.StartedAt}}' $each; done; }

check_replicas() {
  step "Two replicas are healthy and on loopback only, and the database is not published"
  build replica-1 replica-2
  compose up --wait replica-1 replica-2
  require_loopback replica-1 50051
  require_loopback replica-2 50051
  [[ -z $(docker port "$(compose ps --quiet postgres)") ]] || fail "the database is published"

  step "The SDK's scenarios pass with their calls taking turns between the replicas"
  in_tests env STREAMPCA_SERVER=replica-1:50051,replica-2:50051 \
    pytest tests/integration/test_sdk_scenarios.py

  step "A write on one is read on the other, and a retry there counts once"
  across share

  step "A stream counts each row once, while each replica in turn is killed"
  local sender before
  sender=$(compose run --detach --no-deps tests python -m tests.integration.across send)
  across await_progress
  for each in replica-1 replica-2; do
    compose kill $each
    across await_progress
    compose up --wait --no-deps $each
  done

  step "Without the database, calls and health say so, and both recover without a restart"
  before=$(starts)
  compose kill postgres
  across await_outage
  compose up --wait postgres
  across await_recovery
  across await_progress
  [[ $(starts) == "$before" ]] || fail "a replica was restarted"

  conclude "$sender" || fail "the model is not that of the rows sent"
  compose stop replica-1 replica-2 postgres
}

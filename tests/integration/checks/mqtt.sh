# The broker, the bridge and the plant. compose.sh reads this file.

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
  build bridge plant
  compose --profile mqtt up --detach
  local device
  require_loopback broker 1883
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

  conclude "$device" || fail "the model is not that of the acknowledged readings"
}

"""The `streampca-mqtt` bridge: JSON readings from a broker in, scores and alarms out."""

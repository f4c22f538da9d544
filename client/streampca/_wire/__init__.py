"""The wire format: arrays, moments, options and errors to protobuf messages and back."""

"""Generated from protos/streampca/v1 by `make proto`."""

"""The blocking shells around the logic in `calls`."""

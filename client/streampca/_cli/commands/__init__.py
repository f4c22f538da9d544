"""Each command's arguments and steps. Each imports what it needs only when it runs."""

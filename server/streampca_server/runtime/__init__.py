"""The server as a process: its addresses, signals, logs, memory, workers and background tasks."""

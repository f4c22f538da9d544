"""Connections to servers: channels, credentials and CallStreams."""

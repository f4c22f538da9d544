"""The asyncio shells around the logic in `calls`."""

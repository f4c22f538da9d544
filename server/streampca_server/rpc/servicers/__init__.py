"""The RPCs. Each method decodes its request, delegates, and encodes the reply."""

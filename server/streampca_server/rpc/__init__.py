"""The gRPC layer. Each method decodes its request, calls the registry and encodes the reply."""

"""Programs that jobs call. Each takes a loopback port and a directory of its own."""

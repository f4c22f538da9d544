"""What the SDK and the server share: the mathematics, with its options, limits and errors."""

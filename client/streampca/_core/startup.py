"""A hint to the C allocator, for our own programs. The SDK leaves its host's alone."""

# Just under the largest that glibc learns from.
_LARGE_BLOCK_BYTES = 31 << 20


def keep_freed_memory() -> None:
    """Freeing a large block teaches glibc to keep memory of that size (see mallopt's manual).

    It would otherwise map each message or piece of a file afresh, and fault in every page.
    """
    bytes(_LARGE_BLOCK_BYTES)

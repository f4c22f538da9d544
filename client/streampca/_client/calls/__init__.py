"""The logic of every SDK call, written once and without I/O.

A call is a generator. It yields the steps in `steps`, and a blocking or an asyncio shell carries
each one out and sends back its result.
"""

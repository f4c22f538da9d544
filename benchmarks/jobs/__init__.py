"""The timed code. A job takes the rows and keyword options, and runs in a worker process.

A job that takes part in a comparison times itself and returns a `timing.Trial`.
"""

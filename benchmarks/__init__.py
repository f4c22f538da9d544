"""streampca beside its peers: run `python -m benchmarks --help` from the repository's root.

`sections` says what is compared, `jobs` holds the timed code, `servers` the programs that jobs
call, and `report` the output. Peers' environments import `data`, `oracle`, `jobs` and `servers`,
so what those share may depend on NumPy alone.
"""

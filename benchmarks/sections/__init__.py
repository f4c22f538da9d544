"""What is measured. To add a section, write a module with a list of `CASES` and name it here.

A case's name is `section/case`, which is what `--only` matches.
"""

from benchmarks.cases import Case
from benchmarks.sections import (
    cli,
    conditioning,
    dask,
    mqtt,
    replicas,
    scale,
    sensors,
    sizing,
    targets,
    wide,
)

CASES: list[Case] = [
    *targets.CASES,
    *wide.CASES,
    *conditioning.CASES,
    *mqtt.CASES,
    *scale.CASES,
    *sensors.CASES,
    *sizing.CASES,
    *replicas.CASES,
    *cli.CASES,
    *dask.CASES,
]

"""Time streampca beside its peers and the bare limits, and check every answer.

The exit status is 1 if a job failed or an answer of ours was wrong. A missed target is reported,
and is not an error.
"""

import argparse
import re
import shlex
import signal
import sys
import time
from pathlib import Path

from benchmarks import machine
from benchmarks.cases import Case
from benchmarks.lab import Lab
from benchmarks.report import text
from benchmarks.results import Result, Run
from benchmarks.sections import CASES
from benchmarks.workers import JobError


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("--only", metavar="PATTERN", default="", help="a regular expression to find in case names")
    add("--quick", action="store_true", help="fewer rounds, and smaller scale checks")
    add("--ours-only", action="store_true", help="leave out the peers and the limits")
    add("--json", metavar="FILE", type=Path, help="save the results, for `benchmarks.report`")
    add("--list", action="store_true", help="name the cases and run nothing")
    return parser


def _attempt(case: Case, lab: Lab) -> Result:
    try:
        return case.run(lab)
    except JobError as error:
        return Result(case.name, case.title, failures=[str(error)])


def main() -> int:
    parser = _parser()
    arguments = parser.parse_args()
    try:
        cases = [case for case in CASES if re.search(arguments.only, case.name)]
    except re.error as error:
        parser.error(f"--only: {error}")
    if not cases:
        parser.error(f"no case matches {arguments.only!r}: see --list")
    if arguments.list:
        print("\n".join(f"{case.name:<36}{case.title}" for case in cases))
        return 0
    # Unwinding is what stops the servers and removes their stores.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    start = time.monotonic()
    results = []
    with Lab(quick=arguments.quick, ours_only=arguments.ours_only) as lab:
        for case in cases:
            results.append(_attempt(case, lab))
            print(text.result(results[-1]), end="\n\n", flush=True)
        command = f"{parser.prog} {shlex.join(sys.argv[1:])}".strip()
        run = Run({"Command": command} | machine.describe(lab.directory) | lab.describe(), results)
    print(text.summary(run, time.monotonic() - start))
    if arguments.json:
        run.save(arguments.json)
    return 1 if any(result.failures for result in results) else 0


if __name__ == "__main__":
    sys.exit(main())

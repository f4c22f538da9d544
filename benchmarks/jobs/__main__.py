"""The worker's loop: read rows to hold or a job to run, and write back the outcome."""

import asyncio
import importlib
import inspect
import os
import pickle
import traceback
from typing import Any

import numpy as np

from benchmarks.data import Rows


def _run(rows: Rows, job: str, first: int | None, options: dict[str, Any]) -> tuple[Any, Any]:
    module, function = job.split(".")
    try:
        run = getattr(importlib.import_module(f"benchmarks.jobs.{module}"), function)
        outcome = run(rows[:first], **options)
        return asyncio.run(outcome) if inspect.iscoroutine(outcome) else outcome, None
    except Exception:
        return None, traceback.format_exc()


def _serve() -> None:
    # Libraries print, so the replies move to a descriptor of their own.
    requests, replies = os.fdopen(0, "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    rows = np.empty((0, 0))
    while True:
        verb, *arguments = pickle.load(requests)
        if verb == "hold":
            rows, reply = np.empty(*arguments), (None, None)
            requests.readinto(rows.data)
        else:
            reply = _run(rows, *arguments)
        pickle.dump(reply, replies)
        replies.flush()


_serve()

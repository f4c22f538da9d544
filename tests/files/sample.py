"""Model files, score files and pickles, as a user of this release would store them.

`python -m tests.files.sample NAME` writes them to kept/NAME/, where they stay unchanged for good.
They come from the oldest kept store. `attributes.json` records what each pickled object held.
"""

import json
import pickle
import shutil
import subprocess
import sys
import tempfile
from datetime import datetime
from pathlib import Path

import dask.array as da
import numpy as np
import pandas as pd

import streampca
import streampca.dask
from streampca.sklearn import PCA
from tests.cli.running import COMMAND, as_csv, environment
from tests.storage import sample as store
from tests.storage.sample import NAMES, TALL, WIDE
from tests.support.servers import Server

KEPT = Path(__file__).with_name("kept")
EXPORTED = "fitted", "lagged", "streamed", "wide"
FRAME = pd.DataFrame(TALL, columns=NAMES)


def objects(pca):
    """One of everything that a program may pickle."""
    with_gap = np.vstack([TALL[:4], [np.nan, 1, 2]])
    model = pca.fit("skipping", np.vstack([TALL, with_gap]), n_components=0.9, missing="skip")
    with pca.monitor("streamed", learn=True, top_sensors=2) as monitor:
        report = monitor.score(TALL[42:48] * [1, 1, 3])
    credentials = streampca.Credentials(token_file="token.txt")
    return {
        "model": pca.get_model("fitted"),
        "model_with_gaps": model,
        "model_info": pca.get_model_info("streamed"),
        "scores": pca.transform("fitted", TALL),
        "scores_with_gaps": pca.transform("skipping", with_gap),
        "scores_frame": pca.transform("fitted", FRAME),
        "scores_from_dask": streampca.dask.transform(model, da.from_array(TALL, 20)).compute(),
        "report": report,
        "drift": pca.get_drift("streamed", tag="approved"),
        "error": streampca.NotFoundError("there is no model 'm'", "MODEL_NOT_FOUND"),
        "estimator": PCA(2, whiten=True, standardize=True).fit(FRAME[:40]),
        "estimator_forgetting": PCA(half_life=25).partial_fit(TALL[:40].astype(np.float32)),
        "estimator_wide": PCA(3).fit(WIDE[:6]),
        "estimator_unsolved": PCA(2).partial_fit(TALL[:1]),
        "estimator_stored": PCA(2, model_id="owned", server=pca.address).fit(TALL[:40]),
        "estimator_unfitted": PCA(0.9, credentials=credentials),
    }


def attributes(value):
    """Everything public about a value, as JSON would hold it."""
    if isinstance(value, pd.DataFrame):
        return attributes(value.to_dict("split") | value.attrs)
    if isinstance(value, streampca.Scores):
        return attributes([np.asarray(value), value.model_id, value.revision, value.gaps])
    if isinstance(value, np.ndarray | np.generic):
        return [str(value.dtype), value.tolist()]
    if isinstance(value, dict):
        return {name: attributes(each) for name, each in value.items()}
    if isinstance(value, list | tuple):
        return list(map(attributes, value))
    if isinstance(value, datetime):
        return value.isoformat()
    if isinstance(value, streampca.Error):
        return [type(value).__name__, str(value), value.reason]
    if type(value).__module__.startswith("streampca"):
        names = getattr(value, "__dataclass_fields__", None) or vars(value)
        public = {name: getattr(value, name) for name in names if name[0] != "_"}
        return {"class": type(value).__name__} | attributes(public)
    return value


def write(directory, address):
    with streampca.Client(address) as pca, tempfile.TemporaryDirectory() as scratch:
        for model_id in EXPORTED:
            pca.export_model(
                model_id, directory / f"{model_id}.npz", include_rows=model_id == "lagged"
            )
        (table := Path(scratch, "rows.csv")).write_text(as_csv(TALL, ",".join(NAMES)))
        for name in ("scores.csv", "scores.parquet"):
            command = [*COMMAND, "transform", "fitted", table, "-o", directory / name]
            subprocess.run(command, env=environment(STREAMPCA_SERVER=address), check=True)
        made = objects(pca)
    for name, each in made.items():
        (directory / f"{name}.pickle").write_bytes(pickle.dumps(each))
    (directory / "attributes.json").write_text(json.dumps(attributes(made)) + "\n")


if __name__ == "__main__":
    (target := KEPT / sys.argv[1]).mkdir(parents=True)
    with tempfile.TemporaryDirectory() as home:
        copy = shutil.copytree(store.KEPT / "format-1", Path(home, "store"))
        with Server(Path(home), store=copy) as server:
            write(target, server.address)

"""The script that somebody would write in place of the command line. It runs as a process."""

import json
import pickle
import sys
from pathlib import Path
from typing import Any

from sklearn.decomposition import PCA


def _read(file: str) -> Any:
    if file.endswith(".parquet"):
        import polars

        return polars.read_parquet(file)
    import pandas

    return pandas.read_csv(file)


def fit(file: str, k: str, saved: str) -> None:
    """Keep the model, and print its fields as `streampca fit --json` does."""
    pca = PCA(int(k)).fit(_read(file))
    Path(saved).write_bytes(pickle.dumps(pca))
    arrays = "mean", "explained_variance", "components"
    fields = {name: getattr(pca, f"{name}_").tolist() for name in arrays}
    print(json.dumps(fields | {"n_samples": pca.n_samples_}))


def transform(file: str, saved: str, output: str) -> None:
    """Write the scores as CSV."""
    pca = pickle.loads(Path(saved).read_bytes()).set_output(transform="pandas")
    pca.transform(_read(file)).to_csv(output, index=False)


if __name__ == "__main__":
    {"fit": fit, "transform": transform}[sys.argv[1]](*sys.argv[2:])

"""Compression of a grayscale picture, with each of its rows as one sample."""

import math
import os
import uuid
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np
from matplotlib.figure import Figure
from PIL import Image, ImageOps, UnidentifiedImageError

from streampca._client.blocking.client import Client
from streampca._client.results.display import counted, percent
from streampca._core.arrays import Array
from streampca._core.errors import InvalidArgumentError, NotFoundError, quote
from streampca.plot import _style

_PANEL_INCHES, _TITLE_INCHES = 3.2, 0.6


@dataclass(frozen=True, slots=True, eq=False, kw_only=True)
class Compression:
    """For each of the `shares`, its count of components and the picture `restored` from them.

    Pictures have shape (height, width), with 0 for black and 1 for white. Restored ones are not
    clipped to that range.
    """

    shares: tuple[float, ...]
    n_components: tuple[int, ...]
    original: Array = field(repr=False)
    restored: tuple[Array, ...] = field(repr=False)
    figure: Figure = field(repr=False)


def compress_image(
    pca: Client, path: str | os.PathLike[str], shares: Sequence[float] = (0.99, 0.95, 0.90)
) -> Compression:
    """Keep each share of a picture's variance, and draw the results beside the original."""
    shares = tuple(map(float, shares))
    if not shares or not all(0 < share <= 1 for share in shares):
        raise _style.bad_argument("shares", shares, "give one or more in (0, 1]")
    original = _read_gray(path)
    counts, restored = zip(*(_round_trip(pca, original, share) for share in shares), strict=True)
    height, width = original.shape
    titles = [f"Original\n{width} × {height} pixels"]
    for share, count in zip(shares, counts, strict=True):
        # Scores, components and the mean.
        kept = (count * (height + width) + width) / original.size
        titles.append(
            f"{100 * share:g}% of the variance\n"
            f"{counted(count, 'component')}, {percent(kept)} of the numbers"
        )
    return Compression(
        shares=shares,
        n_components=counts,
        original=original,
        restored=restored,
        figure=_side_by_side([original, *restored], titles),
    )


def _read_gray(path: str | os.PathLike[str]) -> Array:
    with open(path, "rb") as file:
        try:
            gray = _gray_levels(ImageOps.exif_transpose(Image.open(file)))
        except (OSError, ValueError, Image.DecompressionBombError) as error:
            cause = "unknown format" if isinstance(error, UnidentifiedImageError) else error
            raise InvalidArgumentError(
                f"{quote(os.path.basename(path))} cannot be read as a picture: {cause}",
                "INVALID_DATA",
            ) from None
    if len(gray) < 2:
        raise InvalidArgumentError("the picture is 1 pixel high; give 2 or more", "INVALID_DATA")
    return gray


def _gray_levels(image: Image.Image) -> Array:
    # Pillow's own conversion would clip the deep modes at 255.
    if image.mode.startswith("I;16"):
        return np.asarray(image, np.float64) / 65535
    if image.mode in ("I", "F"):
        levels = np.asarray(image, np.float64)
        return np.asarray((levels - np.nanmin(levels)) / (np.ptp(levels[np.isfinite(levels)]) or 1))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return np.asarray(image.convert("L"), np.float64) / 255


def _round_trip(pca: Client, gray: Array, share: float) -> tuple[int, Array]:
    model_id = f"image-{uuid.uuid4().hex}"
    try:
        scores = pca.fit_transform(model_id, gray, n_components=share)
        return scores.shape[1], np.asarray(pca.inverse_transform(model_id, scores))
    finally:
        with suppress(NotFoundError):
            pca.delete_model(model_id)


def _side_by_side(pictures: Sequence[Array], titles: Sequence[str]) -> Figure:
    height, width = pictures[0].shape
    n_rows = math.ceil(len(pictures) / 4)
    n_columns = math.ceil(len(pictures) / n_rows)
    row_inches = _PANEL_INCHES * min(height / width, 2) + _TITLE_INCHES
    figure = Figure((_PANEL_INCHES * n_columns, row_inches * n_rows), 150)
    cells = figure.subfigures(n_rows, n_columns, squeeze=False).flat
    for cell, picture, title in zip(cells, pictures, titles, strict=False):
        ax = cell.add_axes((0.02, 0.05 / row_inches, 0.96, 1 - _TITLE_INCHES / row_inches))
        ax.imshow(picture, cmap="gray", vmin=0, vmax=1, interpolation_stage="data")
        ax.set_title(title, fontsize=10)
        ax.set(xticks=[], yticks=[])
    return figure

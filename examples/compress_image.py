"""A picture at 99%, 95% and 90% of its variance. Writes compress_image.png.

python examples/compress_image.py            # matplotlib's portrait of Grace Hopper
python examples/compress_image.py photo.jpg
"""

import sys

import numpy as np
from matplotlib.cbook import get_sample_data

import streampca
from streampca import plot

path = sys.argv[1] if sys.argv[1:] else get_sample_data("grace_hopper.jpg", asfileobj=False)

with streampca.local() as pca:
    result = plot.compress_image(pca, path)

for share, count, picture in zip(result.shares, result.n_components, result.restored, strict=True):
    error = 255 * np.sqrt(np.mean((picture - result.original) ** 2))
    print(f"{share:.0%} of the variance: {count} components, RMS error {error:.2f} gray levels")
result.figure.savefig("compress_image.png")

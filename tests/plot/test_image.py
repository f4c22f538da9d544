import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from numpy.testing import assert_allclose
from PIL import ExifTags, Image
from sklearn.decomposition import PCA

import streampca
from streampca import plot
from tests.plot.looking import legible_texts
from tests.support.data import public_data

LEVELS = np.random.default_rng(0).integers(256, size=(40, 30), dtype=np.uint8)


@pytest.fixture
def compress(pca, tmp_path):
    def compress(image, shares=(0.9,), name="picture.png", **settings):
        image.save(tmp_path / name, **settings)
        return plot.compress_image(pca, tmp_path / name, shares)

    yield compress
    assert not pca.list_models(prefix="image-")


def texts(result):
    FigureCanvasAgg(result.figure)
    return legible_texts(result.figure)


def test_the_eagle(pca):
    result = plot.compress_image(pca, public_data("eagle.png"))
    assert result.n_components == (106, 18, 7)
    assert texts(result)[2] == "95% of the variance\n18 components, 1.9% of the numbers"


def test_the_pictures_drawn_are_those_of_a_full_svd(pca, compress):
    shares, before = (0.99, 0.5, 0.9, 0.8, 0.7), len(pca.list_models())
    result = compress(Image.fromarray(LEVELS), shares)
    assert len(pca.list_models()) == before
    original, *panels = (ax.images[0].get_array() for ax in result.figure.axes)
    assert_allclose(original, LEVELS / 255)
    for share, count, panel in zip(shares, result.n_components, panels, strict=True):
        oracle = PCA(share, svd_solver="full").fit(LEVELS / 255)
        assert count == oracle.n_components_
        assert_allclose(panel, oracle.inverse_transform(oracle.transform(LEVELS / 255)), atol=1e-10)
    assert len(texts(result)) == 6


def test_a_palette_is_looked_up(compress):
    image = Image.fromarray(LEVELS)
    image.putpalette(np.repeat(np.arange(255, -1, -1), 3).tolist())
    assert_allclose(compress(image).original, 1 - LEVELS / 255)


def test_transparency_is_laid_on_white(compress):
    black = np.zeros_like(LEVELS)
    image = Image.fromarray(np.dstack([black, black, black, LEVELS]))
    assert_allclose(compress(image).original, 1 - LEVELS / 255)


def test_sixteen_bits_are_kept(compress):
    deep = LEVELS.astype(np.uint16) * 250 + 3
    assert_allclose(compress(Image.fromarray(deep)).original, deep / 65535)


def test_floats_span_black_to_white(compress):
    image = Image.fromarray(LEVELS.astype(np.float32) * 8 - 1000)
    assert_allclose(compress(image, name="picture.tiff").original, LEVELS / 255)


def test_a_photograph_is_turned_upright(compress):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    result = compress(Image.fromarray(LEVELS), exif=exif)
    assert_allclose(result.original, np.rot90(LEVELS, -1) / 255)


@pytest.mark.parametrize("size", [(300, 2), (1, 300), (9, 9)])
def test_a_blank_picture_of_any_shape(compress, size):
    result = compress(Image.new("L", size, 51), (0.99, 1))
    assert_allclose(result.restored, 0.2)
    assert len(texts(result)) == 3


def test_bad_input(pca, compress, tmp_path):
    with pytest.raises(streampca.InvalidArgumentError, match=r"in \(0, 1\]"):
        compress(Image.fromarray(LEVELS), [95])
    with pytest.raises(streampca.InvalidArgumentError, match="1 pixel high"):
        compress(Image.fromarray(LEVELS[:1]), name="line.png")
    with pytest.raises(streampca.InvalidArgumentError, match="row 0, column 1 is nan"):
        compress(Image.fromarray(np.float32([[0, np.nan], [1, 2]])), name="gap.tiff")
    whole, path = (tmp_path / "picture.png").read_bytes(), tmp_path / "broken.png"
    for content, cause in (b"a,b\n1,2\n", "unknown format"), (whole[:600], "truncated"):
        path.write_bytes(content)
        with pytest.raises(streampca.InvalidArgumentError, match=f"broken.png.*{cause}"):
            plot.compress_image(pca, path)

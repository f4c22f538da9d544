"""Pictures of models, scores and reports. Each axes function takes `ax`, and returns it."""

from streampca._core.extras import needs_extra

with needs_extra("plot"):
    from streampca.plot._bars import contributions, loadings, scree
    from streampca.plot._control import control_chart
    from streampca.plot._image import Compression, compress_image
    from streampca.plot._page import report_html
    from streampca.plot._planes import biplot, scores

__all__ = [
    "Compression",
    "biplot",
    "compress_image",
    "contributions",
    "control_chart",
    "loadings",
    "report_html",
    "scores",
    "scree",
]

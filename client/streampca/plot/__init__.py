"""Pictures of models, scores and reports. Each axes function takes `ax`, and returns it."""

from streampca.extras import needs_extra

with needs_extra("plot"):
    from streampca.plot.bars import contributions, loadings, scree
    from streampca.plot.control import control_chart
    from streampca.plot.image import Compression, compress_image
    from streampca.plot.page import report_html
    from streampca.plot.planes import biplot, scores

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

"""Plots of models, scores and reports. Each axes function takes `ax`, and returns it."""

from streampca._core.extras import needs_extra

with needs_extra("plot"):
    from streampca.plot._bar_charts import contributions, loadings, scree
    from streampca.plot._control_chart import control_chart
    from streampca.plot._html_report import report_html
    from streampca.plot._image import Compression, compress_image
    from streampca.plot._score_plots import biplot, scores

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

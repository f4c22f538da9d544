"""A model as a table, for a terminal or a notebook."""

from streampca._client.results.display import as_html, as_text

__all__ = ["as_html", "as_text"]

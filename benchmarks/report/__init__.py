"""Results as text for a terminal, and as Markdown and a chart for the documentation."""

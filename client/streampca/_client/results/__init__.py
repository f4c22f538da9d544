"""What calls return: models, scores and reports."""

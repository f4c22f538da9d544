"""Scoring rows against a model's alarm limits, choosing which to learn, and measuring drift."""

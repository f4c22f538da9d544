"""Checks that the promises hold while things break. docs/faults.md says how to run them."""

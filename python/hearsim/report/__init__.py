"""Presenting results: on the terminal, as files and as plots."""

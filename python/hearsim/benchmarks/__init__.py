"""Measuring the host library, and fitting cost models to the measurements."""

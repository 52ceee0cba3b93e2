"""Fitting a simulated machine to measured allreduce times."""

"""The discrete-event engines."""

from hearsim.engines.launch import ENGINES, Engine, Job, SstEngine

__all__ = ["ENGINES", "Engine", "Job", "SstEngine"]

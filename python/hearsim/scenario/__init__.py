"""Scenarios: their keys, their files, and the runs that a file asks for."""

from hearsim.scenario.model import (
    Allreduce,
    Alu,
    Alus,
    Background,
    Crypto,
    Dragonfly,
    Fault,
    Host,
    Jobs,
    KernelRates,
    Network,
    ScaleUp,
    Scenario,
    SchemeRates,
    Switch,
    Tier,
)

__all__ = [
    "Allreduce",
    "Alu",
    "Alus",
    "Background",
    "Crypto",
    "Dragonfly",
    "Fault",
    "Host",
    "Jobs",
    "KernelRates",
    "Network",
    "ScaleUp",
    "Scenario",
    "SchemeRates",
    "Switch",
    "Tier",
]

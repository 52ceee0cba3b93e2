"""Scenarios: their keys, their files, and the runs that a file asks for."""

from hearsim.scenario.host import Crypto, Host, KernelRates, ScaleUp, SchemeRates
from hearsim.scenario.model import Allreduce, Background, Fault, Jobs, Scenario
from hearsim.scenario.network import Dragonfly, Network, Tier
from hearsim.scenario.switch import Alu, Alus, Switch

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

"""Which measured kernel's rates a simulated host is charged for a reduction."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from itertools import product

from hearsim import _native
from hearsim._base.schemes import SCHEMES
from hearsim.scenario import Allreduce, KernelRates, Scenario
from hearsim.scenario.host_rates import DEFAULT_RATES, kernels_of
from hearsim.sim.program import Program
from hearsim.traces.program import REDUCTIONS

# These types and operations run the same kernel as another one.
_SAME_TYPE = {"complex64": "float32", "complex128": "float64"}
_SAME_OP = {"land": "lor", "bxor": "xor"}
_OP_FAMILIES = {"xor": "sum", "lxor": "lor"}
_USUAL_TYPES = ("float32", "int32")


@dataclass(frozen=True)
class Work:
    """What decides a kernel's speed, besides the scheme."""

    dtype: str
    op: str = "sum"
    gamma: int = 0
    noise: str | None = None  # unless it is the default
    exponent_block: int = 1
    verified: bool = False
    wide: bool = False  # so many ranks that the lanes are wider than the values
    others: tuple[str, ...] = ()  # parameters that are set, and that no kernel varies

    def __str__(self) -> str:
        settings = {
            f"gamma {self.gamma}": self.gamma,
            f"{self.noise} noise": self.noise,
            f"exponent_block {self.exponent_block}": self.exponent_block > 1,
            "verify": self.verified,
        }
        named = [*(name for name, is_set in settings.items() if is_set), *self.others]
        return f"{self.op} of {self.dtype}" + (f" with {' and '.join(named)}" if named else "")


@dataclass(frozen=True)
class Charge:
    """What a simulated host pays to encrypt and decrypt one kind of reduction."""

    rates: KernelRates
    startup_ps: int
    note: str | None  # if the kernel only stands in for the one that runs


@cache
def _work_of_kernel(kernel: str) -> Work:
    dtype, *words = kernel.split("-")
    gamma = re.search(r"-gamma(\d+)", kernel)
    block = re.search(r"-block(\d+)", kernel)
    return Work(
        dtype,
        op=next((word for word in words if word in ("prod", "xor", "lor")), "sum"),
        gamma=int(gamma[1]) if gamma else 0,
        noise="log-uniform" if "loguniform" in words else None,
        exponent_block=int(block[1]) if block else 1,
        verified="verified" in words,
        wide="-ranks" in kernel,
    )


def _measured_work(scheme: str) -> list[Work]:
    return [_work_of_kernel(kernel) for kernel in kernels_of(scheme)]


def _work_of_call(call: Allreduce, scheme: str, dtype: str, op: str) -> Work:
    traits = SCHEMES[scheme]
    usual = {
        "delta": 2 if op == "sum" else 0,
        "noise": "uniform" if (scheme, op) == ("hfp", "sum") else "log-uniform",
    }
    stated = call.model_dump(include=set(traits.parameters), exclude_none=True)
    unusual = {name: value for name, value in stated.items() if value != usual.get(name)}
    return Work(
        _SAME_TYPE.get(dtype, dtype.removeprefix("u")),
        op=_SAME_OP.get(op, op),
        gamma=unusual.get("gamma", 0),
        noise=unusual.get("noise"),
        exponent_block=unusual.get("exponent_block", 1),
        verified=call.verify and traits.verifies,
        others=tuple(
            f"{name} {unusual[name]}" for name in ("delta", "scale_block") if name in unusual
        ),
    )


def _nearest_kernel(scheme: str, work: Work) -> str:
    def distance(kernel: str) -> tuple[int, ...]:
        """The differences, with those that cost the most time first."""
        other = _work_of_kernel(kernel)
        return (
            _OP_FAMILIES.get(other.op, other.op) != _OP_FAMILIES.get(work.op, work.op),
            other.noise != work.noise,
            other.verified != work.verified,
            other.wide != work.wide,
            other.dtype != work.dtype,
            other.dtype not in _USUAL_TYPES,
            other.op != work.op,
            (other.exponent_block > 1) != (work.exponent_block > 1),
            bool(other.gamma) != bool(work.gamma),
            abs(other.gamma - work.gamma),
        )

    return min(kernels_of(scheme), key=distance)


def _charge(scenario: Scenario, scheme: str, work: Work) -> Charge:
    kernel, table = _nearest_kernel(scheme, work), scenario.host.rates[scheme]
    rates = table.kernels[kernel]
    set_for_all = all(other == rates for other in table.kernels.values())
    if set_for_all or _work_of_kernel(kernel) == work:
        return Charge(rates, table.startup, None)
    note = f"The {scheme} {work} has no rates of its own; host.rates.{scheme}.{kernel} stands in."
    return Charge(rates, table.startup, note)


def _types_and_ops(scenario: Scenario, program: Program) -> Iterator[tuple[str, str]]:
    call = scenario.allreduce
    if program.is_live:
        yield from product(_native.dtypes, _native.ops)
    elif transformer := scenario.workload.transformer:
        yield transformer.dtype, "sum"
    elif program.traced:
        yield from program.traced.reductions
    elif not program.steps:
        yield call.dtype, call.op
    for step in program.steps.values():
        if step.kind in REDUCTIONS:
            yield step.dtype or call.dtype, step.op or call.op


def charges(scenario: Scenario, program: Program) -> dict[str, Charge]:
    """For each reduction that the core may choose, by the name `SCHEME.DTYPE.OP[.wide]`."""
    found = {}
    for dtype, op in dict.fromkeys(_types_and_ops(scenario, program)):
        for scheme in DEFAULT_RATES:
            if not kernels_of(scheme) or not SCHEMES[scheme].fits(dtype, op):
                continue
            work = _work_of_call(scenario.allreduce, scheme, dtype, op)
            found[f"{scheme}.{dtype}.{op}"] = _charge(scenario, scheme, work)
            if any(each.wide and each.op == work.op for each in _measured_work(scheme)):
                wide = replace(work, wide=True)
                found[f"{scheme}.{dtype}.{op}.wide"] = _charge(scenario, scheme, wide)
    return found


def stand_in_notes(scenario: Scenario, program: Program, chosen: Iterable[str]) -> list[str]:
    """`chosen` are the names under which the core found each call's rates."""
    offered = charges(scenario, program)
    notes = (offered[name].note for name in chosen if name in offered)
    return [note for note in dict.fromkeys(notes) if note]

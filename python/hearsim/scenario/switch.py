"""The keys of `[switch]`."""

from typing import Annotated

from hearsim.scenario.fields import (
    AluRate,
    Bytes,
    Count,
    Efficiency,
    Hertz,
    OneOf,
    Picoseconds,
    PositiveCount,
    Section,
    key,
)
from hearsim.scenario.presets import PRESETS


class Alu(Section):
    rate: AluRate = key(
        "ideal",
        'Bytes of operands that the ALU combines per second. `"ideal"` takes no time, and `"none"` '
        "means that the switches lack this ALU.",
    )
    lanes: Count = key(
        0,
        "Lanes (words of ciphertext) that the ALU combines per clock cycle. If it is above 0, "
        "`lanes` and `clock` set the ALU's speed in place of `rate`.",
    )
    clock: Hertz = key("1 GHz", "Clock frequency of the ALU. It is used only with `lanes`.")
    lane_bits: PositiveCount | None = key(
        None,
        "Width in bits of the widest lane that the ALU accepts. If unset, it accepts any width.",
    )
    latency: Picoseconds = key("0 ns", "Time that the ALU adds to each packet that it reduces.")


class Alus(Section):
    add: Alu = key(
        {},
        "Integer addition, for integer sums under `masked` and float sums under `scaled`, "
        "`aligned`, `exact` and `fixed`.",
    )
    multiply: Alu = key({}, "Integer multiplication, for products under `masked` and `fixed`.")
    xor: Alu = key({}, "Exclusive or, under `masked`.")
    hfp_add: Alu = key({}, "Addition of HFP numbers, for sums under `hfp`.")
    hfp_multiply: Alu = key(
        {}, "Multiplication of HFP numbers, for products under `hfp` and sums under `hfp-log`."
    )
    native: Alu = key({}, "Ordinary arithmetic on plaintext, under `plain`.")


class Streaming(Section):
    shortest: Bytes | None = key(
        None,
        "Switches [stream](simulator.md#real-libraries) vectors of this size and above, as SHARP "
        "does: `efficiency` then sets the speed in place of the ALU's rate. If unset, no vector is "
        "streamed.",
    )
    efficiency: Efficiency = key(1, "Fraction of a link's rate that a streamed reduction reaches.")
    setup: Picoseconds = key("0 ns", "Time to set up each streamed reduction.")


class Switch(Section):
    preset: Annotated[str, OneOf(PRESETS)] | None = key(
        None,
        "Model a real switch. A preset changes the defaults of the ALUs, the packet size and "
        "related keys; [Validation](validation.md) lists its values.",
    )
    latency: Picoseconds = key("100 ns", "Time for a packet to cross a switch.")
    memory: Bytes = key(
        "4 MiB", "Memory of each switch for the packets that it is reducing (aggregation memory)."
    )
    slots: Count = key(
        0, "The most packets that a switch reduces at once. 0 means as many as fit in `memory`."
    )
    fallback: bool = key(
        False,
        "If the switches lack the ALU or the memory for a reduction, run it on the hosts. With "
        "`false`, such a run is refused.",
    )
    order: Annotated[str, OneOf(("port", "arrival"))] = key(
        "port",
        "Order in which a switch combines the packets of its children. `arrival` needs less memory "
        "than `port`, but makes float results depend on timing.",
    )
    alu: Alus = key({}, "One ALU per lane operation.")
    longest: Bytes | None = key(
        None,
        "The largest vector that switches reduce without streaming. The hosts reduce a larger one "
        "that is not streamed. If unset, there is no limit.",
    )
    streaming: Streaming = key({}, "A second way to reduce, for long vectors.")

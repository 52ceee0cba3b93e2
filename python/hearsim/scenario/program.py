"""The keys of a run with a real MPI program."""

from typing import Annotated

from pydantic import AfterValidator, BeforeValidator

from hearsim.scenario.fields import Magnitude, OneOf, Section, key


def simgrid_option(text: str) -> str:
    """Returns it as `NAME:VALUE`, and also takes it as `smpirun` does."""
    option = text.strip().removeprefix("--cfg=")
    name, _, value = option.partition(":")
    if not (name and value) or len(option.replace(",", " ").split()) > 1:
        raise ValueError(
            f'"{text}" is not one SimGrid option; write it like "smpi/host-speed:20Gf"'
        )
    return option


def _listed(value: object) -> object:
    return [value] if isinstance(value, str) else value


class ProgramSettings(Section):
    computation: Annotated[str, OneOf(("measured", "none"))] = key(
        "measured",
        "How to count the time that a rank spends between MPI calls. `measured` times it on the "
        "machine that runs the simulation. `none` leaves it out, which makes results repeatable.",
    )
    speedup: Magnitude = key(
        1,
        "How many times faster a simulated rank computes than the machine that runs the "
        "simulation.",
    )
    cfg: Annotated[
        list[Annotated[str, AfterValidator(simgrid_option)]], BeforeValidator(_listed)
    ] = key([], 'SimGrid\'s `--cfg` options, such as `["smpi/alltoall:pair"]`.')

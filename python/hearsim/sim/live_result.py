"""The result of a run with a real program, whose calls are known only once it has run."""

import os
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from hearsim._base.schemes import SCHEMES
from hearsim._base.units import PS_PER_S
from hearsim.engines.process import Record
from hearsim.engines.smpi.program import CheckedProgram
from hearsim.engines.smpi.running import STREAMS, Outcome
from hearsim.sim.live_preparation import given_cfg, options_for
from hearsim.sim.merlin import notes_on_gap_to_merlin
from hearsim.sim.notes import notes_on
from hearsim.sim.preparation import PreparedRun
from hearsim.sim.program import Program
from hearsim.sim.records import add_up, totals_of_stopped_run
from hearsim.sim.results import ProgramResult, RunResult, StepResult
from hearsim.sim.run_result import NO_CALL, rows_by_name, run_result
from hearsim.sim.traced import on_uncovered

KEPT_OUTPUT_BYTES = 2**20
_REDUCTION_OPTIONS = {"smpi/allreduce", "smpi/reduce", "smpi/reduce_scatter"}


def _kept_output(path: Path) -> str:
    """The file's text, or only its beginning and its end if it is over KEPT_OUTPUT_BYTES."""
    with path.open("rb") as file:
        if (extra := path.stat().st_size - KEPT_OUTPUT_BYTES) <= 0:
            return file.read().decode(errors="replace")
        head = file.read(KEPT_OUTPUT_BYTES // 2)
        file.seek(extra, os.SEEK_CUR)
        gap = f"\n[{extra:,} bytes are left out here; --out keeps them all]\n".encode()
        return (head + gap + file.read()).decode(errors="replace")


def _program_result(
    prepared: PreparedRun, program: CheckedProgram, outcome: Outcome, scratch: Path
) -> ProgramResult:
    stdout, stderr = (_kept_output(scratch / name) for name in STREAMS)
    return {
        "command": list(map(str, program.command)),
        "cfg": [f"{name}:{value}" for name, value in given_cfg(prepared, program).items()],
        "exit_status": outcome.exit_status,
        "failure": outcome.failure,
        "stdout": stdout,
        "stderr": stderr,
    }


def _message_scheme(prepared: PreparedRun) -> str:
    return "sealed" if prepared.spec["workload.seal"] else "plain"


def _plan(prepared: PreparedRun, summary: Record) -> dict[str, Any]:
    """The plan of the calls that the program made.

    Its messages get one more call, so that the result's `leak` covers them. That call belongs to
    step 0, which is never a reduction.
    """
    plan: dict[str, Any] = prepared.plan | summary["plan"]
    if summary["messages"] or summary["messaging_ps"] or not plan["calls"]:
        scheme = _message_scheme(prepared)
        messages = {"step": 0, "reduces": False, "scheme": scheme, "leak": SCHEMES[scheme].leak}
        unplanned = {"stays_in_trusted_host": False, "notes": [], "rates": "", "group_ranks": 1}
        plan["calls"] = [*plan["calls"], NO_CALL | messages | unplanned]
    return plan


def _steps(
    prepared: PreparedRun, summary: Record, reductions: list[StepResult]
) -> list[StepResult]:
    """The result's rows of steps. Each row's repeats and time are means over the ranks."""
    ranks = prepared.plan["ranks"]
    passes: dict[tuple[str, str], float] = defaultdict(float)
    for step in prepared.plan["steps"][1:]:
        passes[step["name"], step["kind"]] += step["passes"]

    def row(name: str, kind: str, count: int, time_ps: float, scheme: str | None) -> StepResult:
        return {
            "name": name,
            "kind": kind,
            "repeats": -(-count // ranks),
            "time_s": time_ps / ranks / PS_PER_S,
            "scheme": scheme,
            "algorithm": None,
            "hierarchical": False,
        }

    repeats = {name: max(round(count), 1) for name, count in passes.items()}
    scheme = _message_scheme(prepared)
    rows = [
        *rows_by_name(repeats, reductions),
        row("messages and the rest", "send", summary["messages"], summary["messaging_ps"], scheme),
    ]
    if summary["computations"]:
        rows.append(
            row("computation", "compute", summary["computations"], summary["computing_ps"], None)
        )
    return rows


def _notes(
    prepared: PreparedRun, program: CheckedProgram, outcome: Outcome, summary: Record
) -> Iterator[str]:
    scenario, options = prepared.scenario, options_for(prepared, program)
    plan = prepared.plan | summary["plan"]
    yield from notes_on(scenario, Program(is_live=True), plan, None)
    has_messages = summary["messages"] > 0
    yield from notes_on_gap_to_merlin(scenario, plan, is_live=True, has_messages=has_messages)
    scheme = SCHEMES[scenario.allreduce.scheme]
    steps = prepared.plan["steps"][1:]
    yield from on_uncovered(scenario, (s for s in steps if not scheme.fits(s["dtype"], s["op"])))
    if others := summary["reductions_as_messages"]:
        kinds = "; ".join(others)
        yield f"SMPI ran these reductions as {_message_scheme(prepared)} messages: {kinds}."
    if options.measures_computation:
        yield (
            "Computation was measured on this machine, so times vary; "
            'program.computation = "none" leaves it out.'
        )
    if not options.has_scenario_latencies:
        yield "SimGrid's own network model timed the messages, and the traffic leaves them out."
    for name in sorted(options.cfg.keys() & _REDUCTION_OPTIONS):
        yield f"{name} chooses only for what SMPI reduces; allreduce.algorithm is for the rest."
    held = max(record.get("peak_memory_bytes", 0) for record in outcome.records)
    if held > scenario.switch.memory:
        yield (
            "Calls that were under way when other communicators began to reduce kept their share "
            "of the switches, which for a while held more than switch.memory."
        )


def result_of_program(
    prepared: PreparedRun, program: CheckedProgram, outcome: Outcome, scratch: Path, wall_s: float
) -> tuple[RunResult, list[str]]:
    """The run's result, and the names of its steps in the core's order."""
    if outcome.failure:
        totals = totals_of_stopped_run(prepared.plan["ranks"], outcome.failure_ps)
        run = run_result(prepared, totals, wall_s)
        run["ideal"] = []
        # A failed run reports no calls, so its leak is the worst that the scenario allows.
        is_sealed = prepared.spec["workload.seal"]
        run["leak"] = SCHEMES[prepared.scenario.allreduce.scheme if is_sealed else "plain"].leak
    else:
        summary = next(record for record in outcome.records if "plan" in record)
        prepared = replace(prepared, plan=_plan(prepared, summary))
        totals = add_up(outcome.records, prepared.plan["ranks"])
        run = run_result(prepared, totals, wall_s)
        run["steps"] = _steps(prepared, summary, run["steps"])
        run["notes"] = [*prepared.notes, *_notes(prepared, program, outcome, summary)]
    run["program"] = _program_result(prepared, program, outcome, scratch)
    return run, prepared.steps

"""A damaged fabric file is refused in one line, or gives links that the core accepts."""

import random
import re
import time

import pytest

import hearsim
from fabric_files import RAILS, load
from hearsim.errors import InputError
from hearsim.scenario.fabric import switch_order
from hearsim.sim.preparation import prepare

SEEDS = {
    **RAILS,
    "table": "Cables\nid,from,to,rate (Gb/s),latency\n1,h1,a,100,\n2,h2,b,,1 us\n3,a,b,25,2 us\n",
}
TOKENS = [*'[]",;=#\\-\t\n\0 ²é', "0", "9" * 30, "1e99", "hosts:", "Nodes=", "Ca", "4xSDR", "\x85"]


def mutated(text, draw):
    parts = text.splitlines(keepends=True) if draw.random() < 0.4 else re.split(r"(\W)", text)
    for _ in range(draw.randint(1, 3)):
        place = draw.randrange(len(parts))
        old, other = parts[place], draw.choice(parts)
        parts[place] = draw.choice(["", other, old + other, old + draw.choice(TOKENS)])
    return "".join(parts)[: draw.randrange(len(text)) if draw.random() < 0.1 else None]


@pytest.mark.parametrize("name", SEEDS)
def test_mutations(tmp_path, name):
    draw, path, messages, accepted = random.Random(name), tmp_path / "fabric", [], 0
    (run,) = hearsim.load_scenario({"network.edges": path, "allreduce.size": "4 B"}).runs
    for _ in range(300):
        path.write_text(mutated(SEEDS[name], draw), "utf-8")
        try:
            prepare(run)
            accepted += 1
        except InputError as error:
            messages.append(str(error))
    assert min(accepted, len(messages)) > 10
    # Only a reader's message names the file, so a refusal by the core would fail this check.
    assert [m for m in messages if str(path) not in m or "\n" in m or len(m) > 1000] == []


@pytest.mark.parametrize(
    ("start", "repeated"),
    [
        ("", " "),
        ("", "a "),
        ("", "\n"),
        ("hosts: ", "["),
        ("hosts: n[", "1,"),
        ("hosts: n", "[1]"),
        ("SwitchName=a ", "x"),
        ("SwitchName=a Nodes=", "\\\n"),
        ("SwitchName=a Nodes=b", " "),
        ("vendid=0x1\n[1]", '"'),
        ('Ca 1 "H-1" # ', '" '),
    ],
)
def test_no_input_takes_quadratic_time(tmp_path, start, repeated):
    before = time.process_time()
    with pytest.raises(InputError):
        load(tmp_path / "fabric", start + repeated * 100_000 + "]]")
    assert time.process_time() - before < 5  # 10^10 steps would take minutes


def test_ordering_the_switches_has_a_budget(tmp_path, monkeypatch):
    """Each round of refinement tells only two more switches of this chain from the others."""
    monkeypatch.setattr(switch_order, "_MAX_LINKS_REFINED", 100_000)
    chain = "".join(f"hub s{i}\ns{i} s{i + 1}\n" for i in range(6000))
    before = time.process_time()
    _, fabric = load(tmp_path / "fabric", f"h1 hub\nhub s6000\n{chain}")
    assert time.process_time() - before < 5
    assert {end for link in fabric.links for end in link[:2]} == set(range(6003))

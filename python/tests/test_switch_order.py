"""How an edge list is written changes no result."""

import random
from itertools import combinations, product

import pytest

import hearsim
from hearsim.scenario import Network, Scenario
from hearsim.scenario.fabric import switch_order
from hearsim.sim.fabric import with_fabric


def with_hosts(leaves, each=2):
    return [(f"h{i}", leaves[i // each]) for i in range(each * len(leaves))]


def leaf_spine(leaves, spines):
    names = [f"leaf{i}" for i in range(leaves)]
    return with_hosts(names) + list(product(names, (f"spine{i}" for i in range(spines))))


def fat_tree(radix, rewiring=None):
    half = range(radix // 2)
    links = with_hosts([f"leaf{pod}.{i}" for pod in range(radix) for i in half], each=1)
    for pod in range(radix):
        links += [(f"leaf{pod}.{i}", f"middle{pod}.{j}") for i, j in product(half, half)]
        cores = [f"top{j}.{k}" for j, k in product(half, half)]
        if rewiring:
            rewiring.shuffle(cores)
        links += [(f"middle{pod}.{i // len(half)}", core) for i, core in enumerate(cores)]
    return links


def joined_spines(pairs):
    return leaf_spine(3, 1 + max(map(max, pairs))) + [(f"spine{a}", f"spine{b}") for a, b in pairs]


def ring(*members):
    return list(zip(members, [*members[1:], members[0]], strict=True))


FABRICS = {
    "one switch": with_hosts(["only"]),
    "leaves and spines": leaf_spine(4, 3),
    "a missing link": leaf_spine(4, 3)[:-1],
    "unlike links": [
        *leaf_spine(3, 4),
        ("leaf1", "spine0"),
        ("leaf1", "spine1", "25Gb/s"),
        ("leaf1", "spine2", "100Gb/s", "1us"),
    ],
    "fat tree": fat_tree(6),
    "ring of leaves": with_hosts("abcde") + ring(*"abcde"),
    "meshed spines": joined_spines(list(combinations(range(12), 2))),
    "cube of spines": joined_spines(
        [(i, i | b) for i in range(16) for b in (1, 2, 4, 8) if ~i & b]
    ),
    # In these, switches that are not symmetric have like neighbours at every distance.
    "rings of spines": joined_spines(ring(0, 1, 2) + ring(3, 4, 5) + ring(*range(6, 12))),
    "ring with chords": joined_spines([*ring(*range(8)), (0, 2), (1, 5), (3, 6), (4, 7)]),
    "rewired fat tree": fat_tree(6, random.Random(1)),
}


def rewritten(links, seed):
    draw = random.Random(seed)
    switches = sorted({end for link in links for end in link[:2] if not end.startswith("h")})
    names = {old: f"s{new}" for new, old in enumerate(draw.sample(switches, len(switches)))}
    links = [(*(names.get(end, end) for end in draw.sample(k[:2], 2)), *k[2:]) for k in links]
    return draw.sample(links, len(links))


@pytest.fixture
def write(tmp_path):
    def write(links):
        (tmp_path / "links").write_text("\n".join(map(" ".join, links)))
        return tmp_path / "links"

    return write


@pytest.fixture
def read(write):
    return lambda links: with_fabric(Scenario(network=Network(edges=write(links))))[1].links


@pytest.mark.parametrize("fabric", FABRICS)
def test_the_engine_gets_the_same_links(read, fabric):
    links = FABRICS[fabric]
    assert [read(rewritten(links, seed)) for seed in range(12)] == 12 * [read(links)]


@pytest.mark.parametrize("algorithm", ["inc", "rabenseifner"])
def test_the_time_is_the_same(write, algorithm):
    def time_s(seed):
        edges = write(rewritten(FABRICS["unlike links"], seed))
        call = {"algorithm": algorithm, "size": "256 KiB", "payload": "none"}
        experiment = hearsim.load_scenario({"network.edges": edges, "allreduce": call})
        return hearsim.simulate(experiment)["runs"][0]["time_s"]

    assert len({time_s(seed) for seed in range(5)}) == 1


def test_leaves_come_first_by_their_lowest_host(read):
    links = [("h1", "z"), ("h2", "y"), ("h3", "z"), ("y", "a"), ("z", "a")]
    assert [link[:2] for link in read(links)] == [[0, 3], [1, 4], [2, 3], [3, 5], [4, 5]]


def test_hosts_whose_numbers_are_equal_keep_their_order(read):
    links = [("h1", "a"), ("h01", "b"), ("h2", "a"), ("a", "b")]
    assert read(links) == read(links[::-1])


def test_a_large_fat_tree_needs_no_search(read, monkeypatch):
    monkeypatch.delattr(switch_order._Search, "_break_tie")
    links = fat_tree(24)  # 720 switches
    assert read(rewritten(links, 1)) == read(links)


def test_symmetric_switches_need_only_the_first_choice(read, monkeypatch):
    links = FABRICS["cube of spines"]
    searched = read(links)
    monkeypatch.setattr(switch_order, "_MAX_LINKS_VISITED", 0)
    assert read(rewritten(links, 1)) == searched

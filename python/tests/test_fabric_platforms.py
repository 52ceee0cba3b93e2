"""SimGrid platform files. Expected values follow from the files by SimGrid's rules of routing."""

import math
import re
from collections import Counter, defaultdict
from pathlib import Path

import pytest

import hearsim
from hearsim.errors import InputError
from hearsim.sim.preparation import prepare

US, GB = 10**6, 10**9  # in picoseconds and bytes
TREE = 'topology="FAT_TREE" topo_parameters="2;2,4;1,3;1,2"'


def platform(body):
    doctype = '<!DOCTYPE platform SYSTEM "simgrid.dtd">'
    return f'<?xml version="1.0"?>\n{doctype}\n<platform version="4.1">\n{body}\n</platform>\n'


def cluster(more="", radical="1-8", name="c", speed="2Gf", bw="10GBps", lat="1us"):
    return (
        f'<cluster id="{name}" prefix="{name}" suffix="" radical="{radical}" speed="{speed}" '
        f'bw="{bw}" lat="{lat}" {more}/>'
    )


def zone(routing, *parts, name="world"):
    return f'<zone id="{name}" routing="{routing}">\n' + "\n".join(parts) + "\n</zone>"


def hosts(names):
    return "".join(f'<host id="{name}" speed="1Gf"/>' for name in names)


def links(**values):
    """Each keyword names a link, and gives its bandwidth in GB/s and its latency in us."""
    return "".join(
        f'<link id="{name}" bandwidth="{rate}GBps" latency="{latency}us"/>'
        for name, (rate, latency) in values.items()
    )


def route(ends, through, more="", tag="route"):
    crossed = "".join(f'<link_ctn id="{name}"/>' for name in through)
    return f'<{tag} src="{ends[0]}" dst="{ends[1]}" {more}>{crossed}</{tag}>'


def zone_route(ends, through):
    gateways = 'gw_src="{0}{0}_router" gw_dst="{1}{1}_router"'.format(*ends)
    return route(ends, through, gateways, "zoneRoute")


@pytest.fixture
def load(tmp_path):
    def load(body, settings=(), text=None):
        (tmp_path / "machine.xml").write_text(platform(body) if text is None else text)
        return hearsim.load_scenario({"network.platform": tmp_path / "machine.xml"}, dict(settings))

    return load


@pytest.fixture
def prepared(load):
    return lambda *arguments, **options: prepare(load(*arguments, **options).runs[0])


def paths(run, source, destination):
    """How many shortest paths have each latency in us and bottleneck in GB/s."""
    peers = defaultdict(list)
    for one, other, *speed in run.spec["network.edges"]:
        peers[one].append((other, *speed))
        peers[other].append((one, *speed))
    walks = [(source, 0, math.inf)]
    while not any(node == destination for node, _, _ in walks):
        walks = [
            (peer, latency + link_latency, min(rate, link_rate))
            for node, latency, rate in walks
            for peer, link_rate, link_latency in peers[node]
        ]
    return Counter((ps / US, rate / GB) for node, ps, rate in walks if node == destination)


DRAGONFLY = 'topology="DRAGONFLY" topo_parameters="2,4;2,3;2,1;1"'
TORUS = 'topology="TORUS" topo_parameters="5,3"'
THREE_CLUSTERS = zone(
    "Full",
    cluster('bb_bw="40GBps" bb_lat="6us"', "1-2", "a"),
    cluster("", "1-2", "b", lat="2us"),
    cluster("", "1-2", "c"),
    links(x=(5, 10), y=(4, 20), z=(3, 40)),
    *(zone_route(*each) for each in (("ab", "xy"), ("ac", "xz"), ("bc", "yz"))),
)
CHAIN = (
    hosts("abc") + '<router id="r"/>',
    links(x=(5, 1), y=(4, 2), z=(3, 4), w=(9, 8)),
    route("ar", "x") + route("rb", "yz") + route("bc", "w"),
)
HOST_LINKS = zone(
    "Cluster",
    hosts("ab") + links(up=(5, 2), down=(5, 2)),
    '<link id="l" bandwidth="7GBps" latency="3us" sharing_policy="SPLITDUPLEX"/>',
    '<host_link id="a" up="up" down="down"/><host_link id="b" up="l_UP" down="l_DOWN"/>',
    '<cabinet id="k" prefix="k" suffix="" radical="1" speed="1Gf" bw="8GBps" lat="9us"/>',
    '<backbone id="bb" bandwidth="50GBps" latency="20us"/>',
)
ONE_WAY = 'symmetrical="NO"'
TWO_WAYS = (route("ab", "x", ONE_WAY), route("ba", "y", ONE_WAY))
DETOUR = (
    links(x=(5, 1), y=(4, 2), z=(3, 4)),
    route("ab", "x") + route("bc", "y") + route("ac", "zy") + route("ad", "z"),
    route("bd", "zyx") + route("cd", "x"),
)


@pytest.mark.parametrize(
    ("body", "pair", "expected"),
    [
        (cluster(), (0, 7), {(2, 10): 1}),
        (cluster('bb_bw="80GBps" bb_lat="5us"'), (0, 7), {(7, 10): 1}),
        (cluster('bb_bw="4GBps" bb_sharing_policy="FATPIPE"'), (0, 7), {(2, 4): 1}),
        (cluster('limiter_link="6GBps"'), (0, 7), {(2, 6): 1}),
        (cluster(TREE), (0, 1), {(2, 10): 1}),
        (cluster(TREE), (1, 2), {(4, 10): 3 * 2 * 2}),
        (
            cluster('topology="FAT_TREE" topo_parameters="3;2,2,2;1,2,3;1,1,1"'),
            (0, 3),
            {(4, 10): 2},
        ),
        (
            cluster('topology="FAT_TREE" topo_parameters="3;2,2,2;1,2,3;1,1,1"'),
            (3, 4),
            {(6, 10): 6},
        ),
        (cluster('topology="FAT_TREE" topo_parameters="1;8;2;1"'), (0, 7), {(2, 10): 2}),
        (cluster(DRAGONFLY), (1, 4), {(3, 10): 1}),
        (cluster(DRAGONFLY), (2, 7), {(7, 10): 4}),
        (cluster(TORUS, "1-15"), (0, 4), {(1, 10): 1}),
        (cluster(TORUS, "1-15"), (0, 12), {(3, 10): 3}),
        (THREE_CLUSTERS, (0, 1), {(8, 10): 1}),
        (THREE_CLUSTERS, (0, 2), {(1 + 6 + 30 + 2, 4): 1}),
        (THREE_CLUSTERS, (3, 5), {(2 + 60 + 1, 3): 1}),
        (zone("Floyd", *CHAIN), (0, 2), {(15, 3): 1}),
        (zone("Dijkstra", *CHAIN), (1, 2), {(8, 9): 1}),
        (HOST_LINKS, (0, 1), {(25, 5): 1}),
        (HOST_LINKS, (0, 2), {(31, 5): 1}),
        (zone("Full", hosts("ab"), links(x=(5, 3), y=(5, 3)), *TWO_WAYS), (0, 1), {(3, 5): 1}),
        (zone("Full", hosts("abcd"), *DETOUR), (1, 3), {(7, 3): 1}),
    ],
    ids=lambda value: "" if isinstance(value, str | dict) else "to".join(map(str, value)),
)
def test_paths_have_the_latency_and_bandwidth_of_the_routes(prepared, body, pair, expected):
    assert paths(prepared(body), *pair) == expected


def test_a_dragonflys_links_are_as_wide_as_their_level(prepared):
    rates = Counter(
        rate / GB for _, _, rate, _ in prepared(cluster(DRAGONFLY)).spec["network.edges"]
    )
    assert rates == {10: 8 + 4, 30: 4, 40: 1}


def test_routes_that_share_a_link_share_it_here(prepared):
    """Six links to hosts, one across a backbone, and the three between the clusters."""
    assert len(prepared(THREE_CLUSTERS).spec["network.edges"]) == 6 + 1 + 3


@pytest.mark.parametrize(("job", "share"), [(2, 10), (4, 10), (5, 8), (8, 5)])
def test_the_jobs_hosts_share_a_backbone(prepared, job, share):
    run = prepared(cluster('bb_bw="40GBps"'), {"network.hosts": job})
    assert paths(run, 0, 1) == {(2, share): 1}
    assert ("share the 320 Gb/s of c_backbone" in " ".join(run.notes)) == (share < 10)


def test_a_link_between_three_hosts_is_a_bus_that_they_share(prepared):
    routes = [route(ends, "x") for ends in ("ab", "ac", "bc")]
    run = prepared(zone("Full", hosts("abc"), links(x=(6, 4)), *routes))
    assert paths(run, 0, 2) == {(4, 2): 1}


@pytest.mark.parametrize(
    ("attributes", "bytes_per_s", "latency_ps", "flops"),
    [
        ({"bw": "8Gbps", "lat": "2ns", "speed": "3Tf"}, 1e9, 2000, 3e12),
        ({"bw": "2KiBps", "lat": "1.5E-3s", "speed": "4megaflops"}, 2048, 15 * 10**8, 4e6),
        ({"bw": "16Mibps", "lat": ".01m", "speed": "5kf,1kf"}, 2**21, 6 * 10**11, 5e3),
        ({"bw": "1.25e8", "lat": "0", "speed": "7e9"}, 1.25e8, 0, 7e9),
    ],
)
def test_units(prepared, attributes, bytes_per_s, latency_ps, flops):
    run = prepared(cluster(**attributes))
    assert run.spec["network.edges"][0][2:] == [bytes_per_s, latency_ps]
    assert run.scenario.host.speed == flops


def test_hosts_give_defaults_that_a_scenario_overrides(prepared):
    body = '<config><prop id="smpi/os" value="0:1:2"/></config>' + cluster(
        'core="4" loopback_bw="3GBps" loopback_lat="5ns"', "7,2-3"
    )
    run = prepared(body)
    host = run.scenario.host
    assert (host.ranks, host.local_bandwidth, host.local_latency) == (4, 3e9, 5000)
    assert (run.scenario.network.hosts, run.spec["switch.latency"]) == (3, 0)
    assert run.platform_cfg == {"smpi/os": "0:1:2"}

    own = {"host.ranks": 2, "host.speed": "9 GFLOP/s", "switch.latency": "7 ns", "network.hosts": 2}
    run = prepared(body, own)
    assert (run.scenario.job_ranks, run.scenario.host.speed) == (4, 9e9)
    assert run.spec["switch.latency"] == 7000
    assert "the first 2, from c7 to c2." in " ".join(run.notes)


@pytest.mark.parametrize(("job", "ranks", "speed"), [(1, 4, 3e9), (2, 2, 1e9)])
def test_the_weakest_of_the_jobs_hosts_gives_the_defaults(prepared, job, ranks, speed):
    unlike = '<host id="z" speed="9Gf,3Gf" pstate="1" core="4"/><host id="a" speed="1Gf" core="2"/>'
    run = prepared(zone("Full", unlike, links(x=(1, 1)), route("za", "x")), {"network.hosts": job})
    assert (run.scenario.host.ranks, run.scenario.host.speed) == (ranks, speed)
    assert ("defaults to the slowest" in " ".join(run.notes)) == (job == 2)


SQUARE = links(x=(1, 1), y=(1, 1), z=(1, 1), w=(1, 5)) + "".join(
    route(*each) for each in (("ab", "x"), ("bc", "y"), ("cd", "z"), ("da", "w"))
)


@pytest.mark.parametrize(
    ("body", "remark"),
    [
        (cluster('sharing_policy="SHARED"'), "SHARED links (those of c) have their full rate"),
        (cluster('sharing_policy="FATPIPE"'), "FATPIPE links (those of c) share"),
        (cluster('limiter_link="15GBps"'), "The limiter_link of c"),
        (cluster(TREE, "1-9"), "no place for 1 host."),
        (cluster(DRAGONFLY), "another number of links"),
        (zone("Full", *CHAIN), "no route, as from a to b,"),
        (zone("Floyd", hosts("abcd"), SQUARE), "range from 2 us and 8 Gb/s to 6 us and 8 Gb/s"),
        (zone("Full", hosts("abcd"), *DETOUR), "do not compete"),
        (
            zone("Floyd", hosts("abcd"), SQUARE.replace('_ctn id="z"', '_ctn id="x"')),
            "cross a link (x) in different places",
        ),
        (cluster() + '<actor host="c1" function="f"/>', "Not used: <actor>."),
    ],
    ids=lambda value: "" if value.startswith("<") else value[:20],
)
def test_the_note_names_each_difference_from_simgrid(prepared, body, remark):
    assert remark in " ".join(prepared(body).notes)


LONG_WAY_ROUND = zone(
    "Full",
    *(cluster("", "1", name) for name in "abc"),
    links(x=(1, 1), y=(1, 1), u=(1, 1), v=(1, 1), w=(1, 1)),
    zone_route("ab", "x") + zone_route("bc", "y") + zone_route("ac", "uvw"),
)
UNEQUAL = zone("Full", hosts("ab"), links(x=(5, 3), y=(5, 4)), route("ab", "xy", ONE_WAY))
REFUSALS = {
    'line 4: <cluster id="c">: it makes 2,000,000,000 hosts': cluster(radical="1-2000000000"),
    'radical: "99999999999" is not a whole number': cluster(radical="1-99999999999"),
    'radical: "2" is not a whole number from 5': cluster(radical="5-2"),
    'called "c2"': cluster(radical="1-3,2"),
    'bw="10GB/s" is not in SimGrid\'s units': cluster(bw="10GB/s"),
    'lat="-1us" is not': cluster(lat="-1us"),
    "bw must be from": cluster(bw="0Bps"),
    "unknown attribute bb_bandwith": cluster('bb_bandwith="1GBps"'),
    "need 8 hosts, and radical names 7": cluster(TREE, "1-7"),
    "a FAT_TREE's topo_parameters": cluster('topology="FAT_TREE" topo_parameters="2;4;1;1"'),
    "1,000,000,000 switches": cluster('topology="FAT_TREE" topo_parameters="1;8;1000000000;1"'),
    "line 5: not valid XML: mismatched tag": '<zone id="z" routing="Full">',
    "nested more than": "<zone>" * 100,
    "Vivaldi routing is not simulated": zone("Vivaldi", hosts("ab")),
    "<bypassRoute>": zone("Floyd", *CHAIN, route("ab", "x", tag="bypassRoute")),
    "remove state_file": zone("Full", '<host id="a" speed="1f" state_file="off"/>'),
    "no routes lead from a to d; add one, or set network.hosts=3": zone(
        "Floyd", *CHAIN, hosts("d")
    ),
    '<link_ctn id="q">: there is no such link': zone("Full", hosts("ab"), route("ab", "q")),
    "already has a route from b to a": zone("Full", *CHAIN, route("ab", "x"), route("ba", "x")),
    'is it "aa_router"?': THREE_CLUSTERS.replace("aa_router", "a_router"),
    "up and down differ": HOST_LINKS.replace('down="down"', 'down="l"'),
    "<route>: the route from a to b has 7 us and 40 Gb/s, but": UNEQUAL.replace(
        "</zone>", route("ba", "z", ONE_WAY) + links(z=(1, 1)) + "</zone>"
    ),
    "<zoneRoute>: the route from": LONG_WAY_ROUND,
    "it has no host": zone("Full"),
}


@pytest.mark.parametrize("message", REFUSALS)
def test_refusals_name_the_cause(prepared, message):
    with pytest.raises(InputError, match=r"network\.platform: .*machine\.xml: ") as refusal:
        prepared(REFUSALS[message])
    assert message in str(refusal.value)


def test_no_other_file_is_opened(prepared, tmp_path):
    (tmp_path / "simgrid.dtd").write_text(f"<!ENTITY inner '{cluster()}'>")
    (tmp_path / "inner.xml").write_text(cluster())
    from_dtd = platform("&inner;").replace("simgrid.dtd", f"{tmp_path}/simgrid.dtd")
    declared = from_dtd.replace('.dtd"', f'.dtd" [<!ENTITY inner SYSTEM "{tmp_path}/inner.xml">]')
    for text in (from_dtd, declared):
        with pytest.raises(InputError, match="entities are not expanded"):
            prepared("", text=text)


@pytest.mark.parametrize("algorithm", ["inc", "ring"])
def test_a_flat_cluster_is_as_fast_as_a_star(load, algorithm):
    call = {"allreduce": {"algorithm": algorithm, "scheme": "masked", "dtype": "int32"}}
    call["allreduce"]["size"] = "64 KiB"
    star = {"topology": "star", "hosts": 8, "bandwidth": "10 GB/s", "latency": "3 us"}
    generated = hearsim.load_scenario({"network": star, "switch.latency": 0} | call)
    from_file = load(cluster('bb_bw="1TBps" bb_lat="4us"'), call)
    (expected,), (run,) = (hearsim.simulate(each)["runs"] for each in (generated, from_file))
    assert run["time_s"] == expected["time_s"]
    assert run["check"] == expected["check"]


def test_the_manuals_platform_is_swept_beside_its_scenario(hear):
    manual = (Path(__file__).resolve().parents[2] / "docs/fabrics.md").read_text("utf-8")
    hear.write(re.search(r"```xml\n(.*?)```", manual, re.DOTALL)[1], "site/tree.xml")
    hear.write(platform(cluster(TORUS, "1-15")), "site/torus.xml")
    hear.write(
        'allreduce.size = "4 KiB"\n[sweep]\n"network.platform" = ["tree.xml", "torus.xml"]',
        "site/both.toml",
    )
    runs = hear.runs(scenario="site/both.toml")
    assert [(run["model"]["ranks"], run["check"]["wrong"]) for run in runs] == [(64, 0), (15, 0)]


def test_either_key_reads_a_platform_and_displaces_the_other(tmp_path):
    (tmp_path / "machine.xml").write_text(platform(cluster('core="2"')))
    keys = ["network.edges", "network.platform"]
    for own, given in (keys, keys[::-1]):
        experiment = hearsim.load_scenario({own: "absent"}, {given: tmp_path / "machine.xml"})
        assert prepare(experiment.runs[0]).scenario.job_ranks == 16
    with pytest.raises(InputError, match="remove one of them"):
        prepare(hearsim.load_scenario(dict.fromkeys(keys, "absent")).runs[0])

"""What each format of `network.edges` is read as, and how a bad file is refused."""

import re
from functools import partial

import pytest

from fabric_files import AGGREGATION_NODE, NAMELESS, RAILS, Subnet, load, rails_subnet
from hearsim.errors import InputError
from hearsim.scenario.fabric.host_ranges import HostRanges

GBIT = 1e9 / 8
IB = RAILS["ibnetdiscover"]
PAIR = "SwitchName=a Nodes=n[1-2]\nSwitchName=b Nodes=n[3-4]\n"


@pytest.fixture
def read(tmp_path):
    return partial(load, tmp_path / "fabric")


@pytest.fixture
def refusal(read):
    def refusal(text, settings=()):
        with pytest.raises(InputError) as refused:
            read(text, settings)
        return str(refused.value)

    return refusal


def shape(scenario):
    return scenario.network.hosts, scenario.host.nics, scenario.host.ranks


def nic_rates(fabric, host):
    return [link[2] / GBIT for link in fabric.links if link[0] == host]


@pytest.mark.parametrize("name", RAILS)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_every_format_gives_the_same_fabric(read, name, encoding):
    scenario, fabric = read(RAILS[name].replace("\n", "\r\n").encode(encoding))
    assert shape(scenario) == (4, 2, 2)
    to_hosts = [[0, 4], [0, 5], [1, 4], [1, 5], [2, 6], [2, 7], [3, 6], [3, 7]]
    trunks = [[leaf, spine] for leaf in range(4, 8) for spine in (8, 9)]
    assert fabric.links == [[*ends, 100 * GBIT, 300_000] for ends in to_hosts + trunks]


def test_adapters_are_counted_and_none_is_dropped_in_silence(read):
    subnet = rails_subnet().adapter("ufm HCA-1", "leaf0").adapter("gw", "leaf1", kind="Rt")
    for description in (NAMELESS, " HCA-1", ""):
        subnet.adapter(description, "leaf0")
    scenario, fabric = read(subnet.text())
    assert shape(scenario) == (4, 2, 2)
    for fragment in (
        "6 switches and 18 adapters: 6 SHARP aggregation nodes, 3 with no host name, and 9 in 5",
        "Left out: 3 nameless cards",
        "Left out: 1 router",
        "Left out: 1 host with fewer than 2 links (ufm)",
    ):
        assert fragment in fabric.note
    assert shape(read(subnet.text(), {"host.nics": 1})[0]) == (5, 1, 1)


def test_a_nameless_card_with_all_of_a_hosts_links_is_a_host(read):
    subnet = Subnet().adapter("head HCA-1", "a").adapter(NAMELESS, "a", "a")
    for card in (1, 1, 2, 2):
        subnet.adapter(NAMELESS, "a", card=card)
    scenario, fabric = read(subnet.text())
    assert shape(scenario) == (3, 2, 2)
    assert "taken for 3 hosts" in fabric.note


def test_machines_with_one_name_are_not_one_host(read):
    subnet = Subnet()
    for description in ("n1 HCA-1", "n2 HCA-1", "localhost HCA-1", "localhost HCA-1"):
        subnet.adapter(description, "a")
    scenario, fabric = read(subnet.text())
    assert shape(scenario) == (4, 1, 1)
    assert "2 with a name that several hosts have (localhost)" in fabric.note


def test_nics_are_in_the_order_of_devices_and_ports_and_the_fastest_are_kept(read):
    subnet = Subnet().adapter("n mlx5_10", "a", speed="4xNDR")
    card = subnet.node("Ca", "n mlx5_2")
    for speed in ("4xHDR", "4xQDR"):
        subnet.cable(card, subnet.switch("a"), speed)
    assert nic_rates(read(subnet.text())[1], 0) == [200, 32, 400]
    scenario, fabric = read(subnet.text(), {"host.ranks": 2})
    assert (shape(scenario), nic_rates(fabric, 0)) == ((1, 2, 2), [200, 400])
    assert "leave 1 link idle" in fabric.note


@pytest.mark.parametrize(
    ("speed", "gbit_per_s"),
    {
        "1xSDR": 2,
        "4xDDR": 16,
        "12xQDR": 96,
        "4xFDR10": 40,
        "4xFDR": 54.545,
        "8xEDR": 200,
        "2xHDR": 100,
        "4xNDR s=1 w=2 v=4": 400,
        "4xXDR": 800,
        "4x???": 7,
    }.items(),
)
def test_link_rates(read, speed, gbit_per_s):
    text = Subnet().adapter("4xSDR HCA-1", "a", speed=speed).text()
    scenario, fabric = read(text, {"network.bandwidth": "7 Gb/s"})
    assert nic_rates(fabric, 0) == [pytest.approx(gbit_per_s, rel=1e-4)]
    assert scenario.network.bandwidth == fabric.host_link_bytes_per_s
    assert ("1 of unknown rate" in fabric.note) == ("?" in speed)


def test_grouping_and_warnings_change_nothing(read):
    grouped = re.sub(r'(^\[\d\](?=\t)|"S-\w+"\[\d\])', r"\1[ext 7]", IB, flags=re.MULTILINE)
    grouped = grouped.replace("\nvendid", "\nChassis 1 (guid 0x8f1)\n\n# Spine Nodes\nvendid", 1)
    grouped = re.sub("(sysimgguid=.*)", r"\1\t\t# Chassis 1", grouped) + "\nNon-Chassis Nodes\n"
    warned = "$ ibnetdiscover -g\nibwarn: [4711] mad_rpc: _do_madrpc failed; dport (DR path)\n"
    assert read(warned + grouped)[1] == read(IB)[1]


def test_output_that_is_cut_off_anywhere_is_refused(refusal):
    for end in range(IB.index("Switch") + 1, IB.rindex('"['), 41):
        assert "cut off?" in refusal(IB[:end])


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("n[8-10],login", "n8 n9 n10 login"),
        ("n[008-010,7]", "n008 n009 n010 n7"),
        ("r[1-2]n[01,03]-ib", "r1n01-ib r1n03-ib r2n01-ib r2n03-ib"),
        ("a, b a", "a b"),
    ],
)
def test_host_ranges(text, names):
    assert HostRanges().expand(text) == names.split()


@pytest.mark.parametrize(
    "text",
    [
        "SWITCHNAME=a NODES=n[1-2]\nswitchname=b nodes=n[3-4]\nSwitchname=top sWitches=A,B",
        'SwitchName = a \\\n  Nodes=n1,\\\n  n2 # rack\nSwitchName=b Nodes="n3,n4" LinkSpeed=9\n'
        "SwitchName=top Switches=a,b,a",
        PAIR + "SwitchName=top Level=1 LinkSpeed=1 Nodes=n[1-4] Switches=a,b",
    ],
    ids=["letter case", "continued", "scontrol"],
)
def test_spellings_of_topology_conf(read, text):
    _, fabric = read(text)
    assert [link[:2] for link in fabric.links] == [[0, 4], [1, 4], [2, 5], [3, 5], [4, 6], [5, 6]]
    assert ("LinkSpeed has no unit" in fabric.note) == ("LinkSpeed" in text)


def test_slurms_words_for_no_node_and_for_all_are_no_hosts(read, refusal):
    empty = "SwitchName=e Level=0 Nodes=(null)\nSwitchName=c Switches=a,b,e"
    assert shape(read(PAIR + empty)[0]) == shape(read(PAIR + "SwitchName=c Switches=a,b")[0])
    assert "line 1: only slurm.conf knows" in refusal("SwitchName=a Nodes=ALL")


def test_the_tiers_give_topology_conf_its_upper_links(read):
    text = PAIR + "SwitchName=c Switches=a,b\nSwitchName=d Switches=c"
    _, fabric = read(text, {"network.tier2.bandwidth": "200 Gb/s", "network.tier3.latency": "1 us"})
    speeds = [(rate / GBIT, latency) for _, _, rate, latency in fabric.links[3:]]
    assert speeds == [(100, 300_000), (200, 300_000), (200, 300_000), (200, 1_000_000)]


@pytest.mark.parametrize(
    ("text", "remark"),
    [
        ("Our cluster\nh1 s 25 Gb/s\nh2 s 100 Gb/s 1 us", "title: line 1."),
        ("Cables, as of May\n\nh1,s,25 Gb/s\nh2,s,,1 us", "title: line 1."),
        ("h1 s 25 Gb/s 300 ns spare\nh2 s blue 1 us", 'column 3 ("blue"), column 5 ("spare")'),
        (
            "Host list\nCable;Host;Port;Switch;Delay (us);Speed [Gb/s]\n7;h1;1;s;;25\n8;h2;1;s;1;",
            'Not used: column 1 ("7"), column 3 ("1").',
        ),
        ("Device A,Port,Device B,Speed\nh1,e0,s,25 Gb/s\nh2,e0,s,,1 us", 'column 2 ("e0")'),
        ("host,switch\nh1,switch,25 Gb/s\nh2,switch,,1 us", "Hosts: 2; switches: 1."),
        ("h1,s,25 Gb/s,,host,switch\nh2,s,,1 us,host,switch", 'column 5 ("host")'),
        ("node1 switch 25 Gb/s\nnode2 switch 100 Gb/s 1 us", "Hosts: 2; switches: 1."),
        ('"Hosts: h1,h2",,\nh1,s,25 Gb/s\ns,h2,,1 us', "declared hosts: h1 to h2."),
    ],
)
def test_titles_headings_and_extra_columns(read, text, remark):
    _, fabric = read(text)
    assert fabric.links == [[0, 2, 25 * GBIT, 300_000], [1, 2, 100 * GBIT, 1_000_000]]
    assert remark in fabric.note


def test_a_column_of_ports_is_no_switch(refusal):
    text = "Node,Port,Peer,Peer port\nh1,eth0,leaf,swp1\nh2,eth0,leaf,swp2"
    assert "line 1: the second column holds ports" in refusal(text)


def test_declared_hosts_make_every_other_node_a_switch(read):
    scenario, fabric = read("hosts: h1\nhosts: h2\nh1 s\nh2 s\nspare s")
    assert shape(scenario) == (2, 1, 1)
    assert "Switches with only one link: spare." in fabric.note


def back_to_back():
    subnet = Subnet()
    subnet.cable(subnet.node("Ca", "a HCA-1"), subnet.node("Ca", "b HCA-1"))
    return subnet.text()


BAD_FILES = {
    "line 1: h1 and z are joined to no switch": "h1 z\nh2 s\nh3 s",
    "line 2: the link from h2 to s: 100 has no unit": "h1 s\nh2 s 100",
    "line 1: the link from s to h1: h2 is a third node": "s h1 h2\nh2 s",
    "line 1: this link stands above the heading": "h1 s\nfrom to\nh2 s",
    'line 1: the host gpu3 has no link; is it "gpu03"?': "hosts: gpu[1-3]\ngpu1 s\ngpu2 s\ngpu03 s",
    "line 4: a and b are joined to no switch": "hosts: a b\na s\nb s\na b",
    "to r2 (line 3), except through hosts": "hosts: a b\na r1\na r2\nb r1\nb r2",
    'line 3: top lists the switch bb, which has no SwitchName line; is it "b"?': PAIR
    + "SwitchName=top Switches=a,bb",
    "2 parts: no links lead from n1 (line 1) to n3 (line 2)": PAIR,
    "line 3: the switch a is also on line 1": PAIR + "SwitchName=a Nodes=n5",
    'line 3: the brackets of "n[5-" do not pair up': PAIR + "SwitchName=c Nodes=n[5-",
    'line 3: "9-5" is not a rising range': PAIR + "SwitchName=c Nodes=n[9-5]",
    "line 3: it ends in a backslash": PAIR + "SwitchName=c \\",
    'line 3: "Node" is not one of': PAIR + "SwitchName=c Node=n5",
    "line 3: the switch c has neither": PAIR + "SwitchName=c",
    "line 3: Include is not followed": PAIR + "Include more.conf",
    "line 1: BlockName groups nodes": "BlockName=b1 Nodes=n[1-32]\nBlockSizes=32",
    "over 500,000 nodes": "SwitchName=a Nodes=n[1-999999999999][1-999999999999]",
    "over 255 characters": f"SwitchName=a Nodes={'n' * 300}[1-9]",
    "limit is 16,384": "hosts: h\nh s\n" + "".join(f"s t{i}\n" for i in range(16384)),
    '"a HCA-1" (H-0000000000001000) is joined to no switch': back_to_back(),
    "no Ca record of a host": Subnet().adapter(AGGREGATION_NODE, "a").text(),
    "is also on line 9": IB + IB,
    "follows no Switch or Ca line": IB[IB.index("[1]") :],
}


@pytest.mark.parametrize("fragment", BAD_FILES)
def test_a_bad_file_is_refused_with_its_line_and_node(refusal, fragment):
    assert fragment in refusal(BAD_FILES[fragment])


@pytest.mark.parametrize(
    "text",
    [
        '{"nodes": [' + '{"id": 1}, ' * 1000 + "]}",
        '{\n  "nodes": [\n    {"id": 1}\n  ]\n}',
        "- topology: tree\n  switches:\n    - switch: s1\n      nodes: n[1-4]\n",
        "CA    44  1 0x0002c9030001 4x EDR - SW     2  7 0x0002c9030002 ( 'n1 HCA-1' - 'leaf' )\n",
        "nodes,ranks_per_node,algorithm,bytes,time_us\n2,1,ring,32,5.1\n4,1,ring,32,7.9\n",
        "Dear all,\nthe cluster is down today.\n",
        "# nothing\n",
    ],
    ids=["one line", "json", "topology.yaml", "ports report", "times", "prose", "empty"],
)
def test_a_foreign_file_is_told_the_formats(refusal, text):
    assert "ibnetdiscover's plain output or Slurm's topology.conf" in refusal(text)


def test_a_job_on_part_of_the_fabric(read, refusal):
    scenario, fabric = read(IB, {"network.hosts": 3, "host.ranks": 8})
    assert shape(scenario) == (3, 2, 8)
    assert "runs on 3 hosts (n0 to n2)" in fabric.note
    assert "it has 4 hosts, but network.hosts is 5" in refusal(IB, {"network.hosts": 5})
    assert "host.nics is 3, but no host has so many" in refusal(IB, {"host.nics": 3})

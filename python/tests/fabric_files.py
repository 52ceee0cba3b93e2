"""One small cluster, written in each format that `network.edges` reads."""

from collections import defaultdict

import hearsim
from hearsim.sim.fabric import with_fabric

AGGREGATION_NODE = "Mellanox Technologies Aggregation Node"
NAMELESS = "MT4129 ConnectX7   Mellanox Technologies"


def load(path, text, settings=()):
    """The scenario as the file completes it, and its fabric."""
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    (run,) = hearsim.load_scenario({"network.edges": path}, dict(settings)).runs
    return with_fabric(run.scenario)


class Subnet:
    """Writes what ibnetdiscover prints. Switches have names, and adapters descriptions."""

    def __init__(self):
        self.nodes = {}  # by ID: the kind, the description and the system image GUID
        self.ports = defaultdict(list)
        self.switches = {}

    def node(self, kind, description, card=None):
        guid = 0x1000 + len(self.nodes)
        node = f"{ {'Switch': 'S', 'Ca': 'H', 'Rt': 'R'}[kind] }-{guid:016x}"
        self.nodes[node] = (kind, description, card or guid)
        return node

    def switch(self, name):
        if name not in self.switches:
            self.switches[name] = self.node("Switch", f"MF0;{name}:MQM9701/U1")
        return self.switches[name]

    def cable(self, one, other, speed="4xEDR"):
        here, there = len(self.ports[one]) + 1, len(self.ports[other]) + 1
        self.ports[one].append((other, there, speed))
        self.ports[other].append((one, here, speed))

    def adapter(self, description, *switches, speed="4xEDR", card=None, kind="Ca"):
        node = self.node(kind, description, card)
        for switch in switches:
            self.cable(node, self.switch(switch), speed)
        return self

    def record(self, node):
        kind, description, card = self.nodes[node]
        text = f"\nvendid=0x2c9\ndevid=0x1021\nsysimgguid={card:#x}\n{kind.lower()}guid=0x1\n"
        text += f'{kind}\t{len(self.ports[node])} "{node}"\t\t# "{description}"'
        text += " enhanced port 0 lid 1 lmc 0\n" if kind == "Switch" else "\n"
        for port, (peer, peer_port, speed) in enumerate(self.ports[node], start=1):
            own, lid = ("", "") if kind == "Switch" else (f"({node[-4:]}) ", "lid 2 lmc 0 ")
            far = "" if peer[0] == "S" else f"({peer[-4:]}) "
            text += f'[{port}]{own}\t"{peer}"[{peer_port}]{far}\t\t'
            text += f'# {lid}"{self.nodes[peer][1]}" lid 3 {speed}\n'
        return text

    def text(self):
        order = sorted(self.nodes, key=lambda node: node[0] != "S")
        return "#\n# Topology file: generated on Wed Aug  6\n#\n" + "".join(map(self.record, order))


# Four hosts with a NIC on each of two rails, whose leaves hold two hosts, under two spines.
NICS = [(f"n{h}", rail, f"leaf{2 * rail + h // 2}") for rail in range(2) for h in range(4)]
TRUNKS = [(f"leaf{leaf}", f"spine{spine}") for leaf in range(4) for spine in range(2)]


def rails_subnet():
    subnet = Subnet()
    for host, rail, leaf in reversed(NICS):
        subnet.adapter(f"{host} mlx5_{(2, 10)[rail]}", leaf)
    for leaf, spine in TRUNKS:
        subnet.cable(subnet.switch(leaf), subnet.switch(spine))
    for switch in list(subnet.switches):
        subnet.adapter(AGGREGATION_NODE, switch)
    return subnet


RAILS = {
    "edge list": "hosts: n[0-3]\n"
    + "".join(f"{link[0]} {link[-1]} 100 Gb/s\n" for link in NICS + TRUNKS),
    "ibnetdiscover": rails_subnet().text(),
    "topology.conf": """\
SwitchName=leaf0 Nodes=n[0-1]
SwitchName=leaf1 Nodes=n[2-3]
SwitchName=leaf2 Nodes=n0,n1  # the second rail
SwitchName=leaf3 Nodes=n[2,3]
SwitchName=spine0 Switches=leaf[0-3]
SwitchName=spine1 Switches=leaf[0-3]
""",
}

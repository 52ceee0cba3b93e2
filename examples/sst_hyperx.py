"""An encrypted allreduce on a Merlin network of your own: 16 hosts on a 2 x 2 HyperX.

    sst --add-lib-path FOLDER examples/sst_hyperx.py     # `hear info` names the folder

Each router has four hosts and a switch that reduces for them. A fifth switch adds up the four.
"""

import sst
from sst.merlin.base import Buildable, hr_router
from sst.merlin.topology import topoHyperX

PORT = {"link_bw": "100Gb/s", "input_buf_size": "32KiB", "output_buf_size": "32KiB"}

# Every component gets the same run. Here, its network keys only shape the reduction tree: nodes 0
# to 15 are the hosts, 16 to 19 their switches, and 20 is the root.
sst.addSharedParams(
    "allreduce",
    {
        "network.hosts": 16,
        "network.radix": 8,
        "allreduce.scheme": "scaled",
        "allreduce.dtype": "float32",
        "allreduce.size": "256KiB",
        "switch.alu.add.rate": "50GB/s",
    },
)


class Nodes(Buildable):
    """Merlin asks for an endpoint on each of a router's six local ports."""

    def build(self, endpoint, extra_keys):
        router, port = divmod(endpoint, 6)
        if port < 4:
            kind, node = "host", 4 * router + port
        elif port == 4:
            kind, node = "switch", 16 + router
        elif router == 0:
            kind, node = "switch", 20
        else:
            return None, None
        component = sst.Component(f"{kind}{node}", f"hearsst.{kind}")
        component.addParam("node", node)
        component.addSharedParamSet("allreduce")
        interface = component.setSubComponent("networkIF", "merlin.linkcontrol")
        interface.addParams(PORT)
        return interface, "rtr_port"


network = topoHyperX()
network.shape = "2x2"
network.width = "1x1"
network.local_ports = 6
network.algorithm = "DOAL"
network.link_latency = "300ns"
network.router = hr_router()
network.router.addParams(PORT | {"flit_size": "32B", "xbar_bw": "200Gb/s", "num_vns": 1})
network.build(Nodes())

sst.setStatisticLoadLevel(2)
sst.setStatisticOutput("sst.statOutputCSV", {"filepath": "statistics.csv"})
sst.enableAllStatisticsForComponentType("hearsst.switch", {"rate": "20us"})

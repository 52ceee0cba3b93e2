"""Small Chakra traces and PyTorch profiles, written without the code that reads them."""

import json

from hearsim import load_scenario, simulate

METADATA, COMPUTE, SEND, RECEIVE, COLLECTIVE = 1, 4, 5, 6, 7
STAR = {"network.topology": "star", "host.overhead": "0 ns", "allreduce.scheme": "plain"}


def replayed(path, **settings):
    keys = STAR | {key.replace("_", ".", 1): value for key, value in settings.items()}
    (run,) = simulate(load_scenario({}, keys | {"workload.trace": path}))["runs"]
    return run


def allreduce_us(size, gigabits=100):
    """Of whole packets in one switch, as docs/collectives.md has it."""
    return 0.7 + (size // 4096 + 1) * 4160 * 8e-3 / gigabits


def repeats(run):
    return {step["name"]: step["repeats"] for step in run["steps"]}


def _varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


def _field(number, value):
    if isinstance(value, int):
        return _varint(number << 3) + _varint(value)
    data = value.encode() if isinstance(value, str) else value
    return _varint(number << 3 | 2) + _varint(len(data)) + data


def node(number, kind, *, us=0, after=(), control=(), name="", inputs="", types="", **attributes):
    fields = [(1, number), (2, name), (3, kind), (7, us)]
    fields += [(4, each) for each in control]
    fields.append((5, b"".join(map(_varint, after))))
    fields.append((8, _field(1, inputs) + _field(3, types)))
    for key, value in attributes.items():
        place = {bool: 27, int: 9, str: 29}[type(value)]
        fields.append((10, _field(1, key) + _field(place, value)))
    return b"".join(_field(*each) for each in fields)


def chakra(*nodes):
    return b"".join(_varint(len(message)) + message for message in (_field(1, "0.0.4"), *nodes))


class Profile:
    """Times are microseconds."""

    def __init__(self, rank=0, world_size=2, **distributed):
        self.distributed = {"rank": rank, "world_size": world_size, **distributed}
        self.events = []

    def event(self, category, name, begin, end, arguments=None, thread=(100, 1)):
        pid, tid = thread
        event = {"ph": "X", "cat": category, "name": name, "pid": pid, "tid": tid}
        self.events.append(event | {"ts": 1e6 + begin, "dur": end - begin, "args": arguments or {}})

    def call(self, name, begin, end=None):
        """Returns its correlation."""
        correlation = len(self.events) + 1
        self.event("cuda_runtime", name, begin, end or begin, {"correlation": correlation})
        return correlation

    def kernel(self, launch, begin, end, name="gemm", stream=7, arguments=None):
        arguments = {"correlation": self.call("cudaLaunchKernel", launch)} | (arguments or {})
        self.event("kernel", name, begin, end, arguments, (0, stream))

    def describe(self, collective, elements, group="0", ranks=None, **more):
        ranks = range(self.distributed["world_size"]) if ranks is None else ranks
        shown = [*ranks[:29], "...", ranks[-1]] if len(ranks) > 30 else ranks
        return {
            "Collective name": collective,
            "In msg nelems": elements,
            "dtype": "Float",
            "Group size": len(ranks),
            "Process Group Name": group,
            "Process Group Ranks": f"[{', '.join(map(str, shown))}]",
        } | more

    def collective(self, launch, begin, end, described, stream=20):
        self.event("cpu_op", "record_param_comms", launch - 0.5, launch + 0.5, described)
        self.call("cudaStreamWaitEvent", launch - 0.25)
        self.kernel(launch, begin, end, "ncclDevKernel_Generic(ncclDevComm*)", stream, described)

    def data(self):
        tables = {"schemaVersion": 1, "distributedInfo": self.distributed}
        return json.dumps(tables | {"traceEvents": self.events[::-1]}, indent=1).encode()

    def save(self, folder):
        path = folder / f"worker{self.distributed['rank']}.json"
        path.write_bytes(self.data())
        return path


def training_step(rank=0):
    """100 us of kernels, an allreduce of 4 MiB beside 500 more, then 50 that need its result."""
    profile = Profile(rank)
    profile.event("cpu_op", "aten::mm", 0, 1)
    profile.kernel(0, 0, 100)
    profile.collective(10, 100, 3000, profile.describe("allreduce", 1 << 20))
    profile.kernel(20, 100, 600)
    profile.call("cudaStreamWaitEvent", 30)
    profile.kernel(40, 3000, 3050)
    profile.call("cudaDeviceSynchronize", 50, 3057)
    return profile

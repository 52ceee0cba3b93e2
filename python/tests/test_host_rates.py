"""A simulated host is charged the rates of the kernel that a reduction runs."""

import pytest

from hearsim import _native
from hearsim._base import units
from hearsim._base.schemes import SCHEMES
from hearsim.scenario.host_rates import DEFAULT_RATES, kernels_of

SLOW = 1e5  # bytes per second, far below any other stage
LONG = ("allreduce.size=2MiB", "allreduce.payload=none")


def stand_ins(run):
    return [note for note in run["notes"] if "stands in" in note]


def test_every_measured_kernel_has_default_rates():
    measured = {(scheme, variant) for _, scheme, variant in _native.bench_kernels().values()}
    listed = {(scheme, kernel) for scheme in DEFAULT_RATES for kernel in kernels_of(scheme)}
    assert listed == {(scheme, variant) for scheme, variant in measured if variant}


def test_every_float_sum_has_rates_for_every_type():
    for name, traits in SCHEMES.items():
        if name in DEFAULT_RATES and traits.homomorphic and traits.fits("float32"):
            assert {"float16", "bfloat16", "float32", "float64"} <= set(kernels_of(name))


KERNELS = {
    "hfp.bfloat16": 'scheme = "hfp", dtype = "bfloat16"',
    "hfp.float64": 'scheme = "hfp", dtype = "complex128"',
    "hfp.float32-gamma2": 'scheme = "hfp", dtype = "float32", gamma = 2, delta = 2',
    "hfp.float32-loguniform": 'scheme = "hfp", dtype = "float32", noise = "log-uniform"',
    "hfp.float32-prod": 'scheme = "hfp", dtype = "float32", op = "prod"',
    "masked.int8": 'dtype = "uint8"',
    "masked.int64-xor": 'dtype = "int64", op = "bxor"',
    "masked.int32-verified": "verify = true",
    "aligned.bfloat16-block256": 'scheme = "aligned", dtype = "bfloat16", exponent_block = 256',
}


def test_a_kernels_own_key_sets_the_bandwidth(hear):
    for kernel, call in KERNELS.items():
        hear.append(
            f'[[case]]\nname = "{kernel}"\nallreduce = {{ {call} }}\n'
            f'host.rates.{kernel}.decrypt = "{SLOW} B/s"\n'
        )
    runs = hear.runs(*LONG)
    assert [run["bandwidth_bytes_per_s"] for run in runs] == pytest.approx(
        [SLOW] * len(KERNELS), rel=0.02
    )
    assert [note for run in runs for note in stand_ins(run)] == []


def test_lanes_that_widen_with_the_ranks_have_their_own_rates(hear):
    hear.append('[sweep]\n"network.hosts" = [16, 17]')  # float16 lanes hold 16 ranks
    narrow, wide = hear.runs(
        *LONG,
        "allreduce.scheme=aligned",
        "allreduce.dtype=float16",
        f"host.rates.aligned.float16.decrypt={SLOW}B/s",
        f"host.rates.aligned.float16-ranks1024.decrypt={SLOW / 2}B/s",
    )
    assert narrow["bandwidth_bytes_per_s"] == pytest.approx(SLOW, rel=0.02)
    assert wide["bandwidth_bytes_per_s"] == pytest.approx(SLOW / 2, rel=0.02)


def test_by_default_bfloat16_is_charged_its_measured_rates(hear):
    rates = DEFAULT_RATES["hfp"]["bfloat16"]
    fast_network = ("network.bandwidth=1000GB/s", "switch.alu.hfp_add.rate=ideal")
    run = hear.run(*LONG, *fast_network, "allreduce.scheme=hfp", "allreduce.dtype=bfloat16")
    slower = min(units.parse_rate(rates[step]) for step in ("encrypt", "decrypt"))
    assert run["bandwidth_bytes_per_s"] == pytest.approx(slower, rel=0.05)


def test_a_schemes_key_covers_every_kernel_that_is_not_set_after_or_beside_it(hear):
    hear.append(f"""
        [host.rates.masked]
        decrypt = "{SLOW} B/s"
        int8.decrypt = "{2 * SLOW} B/s"
        [[case]]
        allreduce.dtype = "int16"
        allreduce.op = "prod"
        [[case]]
        allreduce.dtype = "int8"
        [[case]]
        allreduce.dtype = "int8"
        host.rates.masked.decrypt = "{3 * SLOW} B/s"
    """)
    runs = hear.runs(*LONG)
    bandwidths = [run["bandwidth_bytes_per_s"] for run in runs]
    assert bandwidths == pytest.approx([SLOW, 2 * SLOW, 3 * SLOW], rel=0.02)


def test_each_step_is_charged_for_its_own_type(hear):
    hear.write(f"""
        network = {{ topology = "star", hosts = 4 }}
        allreduce = {{ scheme = "masked", payload = "none" }}
        host.rates.masked.int8.encrypt = "{SLOW} B/s"
        host.rates.masked.int64.encrypt = "{SLOW / 4} B/s"
        workload.step = [
            {{ name = "a", kind = "allreduce", dtype = "int8", size = "1 MB" }},
            {{ name = "b", kind = "allreduce", dtype = "int64", size = "1 MB" }},
        ]
    """)
    assert hear.run()["time_s"] == pytest.approx(5e6 / SLOW, rel=0.02)


def test_a_kernel_that_stands_in_is_named_unless_the_scenario_sets_the_rates(hear):
    hear.append('[[case]]\n[[case]]\nhost.rates.hfp = { encrypt = "1 GB/s", decrypt = "1 GB/s" }')
    default, stated = hear.runs(
        "allreduce.scheme=hfp", "allreduce.dtype=float64", "allreduce.gamma=3"
    )
    (note,) = stand_ins(default)
    assert "float64 with gamma 3" in note
    assert "host.rates.hfp.float64-gamma2" in note
    assert stand_ins(stated) == []


def test_an_unknown_kernel_is_refused(hear):
    assert "host.rates.hfp.bfloat16.encrypt" in hear.refusal("host.rates.hfp.bf16.encrypt=1GB/s")

"""`hear fit` on made-up machines, and the shape of `hear bench-gcm`."""

import json
import random
import shutil
import subprocess

import pytest

import hearsim
from hearsim.benchmarks.costs import libraries
from hearsim.benchmarks.costs.regression import Line, Sample, fit_line

SIZE = 2**22
SIZES = [2**power for power in range(4, 23)]
CHUNKS = [2**power for power in range(1, 9)]


def transfer(size):
    return 5e-6 + size * 3e-10 if size <= 2**16 else 40e-6 + size * 2e-10


def cipher(size, threads, gain):
    return 2e-7 + size / (3e9 * (1 + gain * (threads - 1))) + (8e-6 if threads > 1 else 0)


def pipeline(size, chunks, work, cpu_share):
    """Passes each chunk through the sender, the wire and the receiver."""
    chunk = size / chunks
    gap = 2e-6 + chunk * 2e-10
    sealed = sent = opened = 0
    for index in range(chunks):
        sealed += work + (cpu_share * gap if index else 0)
        sent = max(sealed, sent + gap) if index else sealed
        opened = max(sent + transfer(chunk), opened) + work
    return opened


def machine(cpu_share=0.5, gain=0.6, threads=(1, 2, 4)):
    def chopped(size, k, t):
        time = pipeline(size, k, cipher(size / k, t, gain), cpu_share)
        return {"bytes": size, "chunks": k, "threads": t, "tuned_s": time}

    def pairs(size, count):
        native, work = 1e-6 + count * size * 1e-10, cipher(count * size, count, gain)
        work -= 8e-6 if count > 1 else 0
        naive = (work + 15 * max(work + cpu_share * native, native) + native) / 16 + work
        return {"bytes": size, "pairs": count, "window": 16, "native_s": native, "naive_s": naive}

    sections = {
        "ping_pong": [
            chopped(size, max(size // 2**16, 1), 1)
            | {"native_s": transfer(size), "naive_s": transfer(size) + 2 * cipher(size, 1, gain)}
            for size in SIZES
        ],
        "cipher": [
            {"bytes": size, "threads": t}
            | dict.fromkeys(("seal_s", "open_s"), cipher(size, t, gain))
            for t in threads
            for size in SIZES
        ],
        "stream": [
            {"bytes": SIZE, "chunks": k, "work_s": 2e-3 / k}
            | {"idle_s": pipeline(SIZE, k, 0, 0), "busy_s": pipeline(SIZE, k, 2e-3 / k, cpu_share)}
            for k in CHUNKS
        ],
        "pairs": [pairs(size, count) for count in threads for size in SIZES[::2]],
        "chopping": [
            chopped(SIZE, k, t) for t in threads for k in [1, *CHUNKS] if k * t * 2**14 <= SIZE
        ],
    }
    return {"format": 1, "chop_above_bytes": 2**18} | {
        name: [row | {"right": True} for row in rows] for name, rows in sections.items()
    }


@pytest.mark.parametrize(("cpu_share", "gain"), [(0, 0.9), (0.5, 0.6), (1, 0.05)])
def test_known_parameters_are_found(cpu_share, gain):
    measured = machine(cpu_share, gain)
    result = hearsim.fit(measured)
    native, seal = result["parameters"]["transfer"], result["parameters"]["seal"]
    assert native["limit_bytes"] == 2**16
    assert list(native["small"].values()) == pytest.approx([5e-6, 3e-10], rel=1e-6, abs=0)
    assert list(native["large"].values()) == pytest.approx([40e-6, 2e-10], rel=1e-6, abs=0)
    assert 1 / seal["one_thread"]["large"]["beta_s_per_byte"] == pytest.approx(3e9)
    assert (seal["gain"], seal["wake_s"]) == pytest.approx((gain, 8e-6), rel=1e-4)
    assert result["best"]["cpu_share"] == pytest.approx(cpu_share, abs=1e-6)
    exact = {name for name in result["comparisons"] if "free_overlap" not in name}
    assert len(exact) == 7
    assert all(abs(result["comparisons"][name]["worst_error"]) < 1e-4 for name in exact)
    free = result["tuned"]["free_overlap_error"]
    assert free < -0.2 if cpu_share else abs(free) < 1e-4

    fastest = min(measured["chopping"], key=lambda row: row["tuned_s"])
    k, t = fastest["chunks"], fastest["threads"]
    assert result["settings"] == {
        "HEAR_CHUNKS": str(k),
        "HEAR_CHUNK_BYTES": str(SIZE // (k * t)),
        "HEAR_THREADS": str(t),
    }
    assert set(result["settings"]) <= {setting["name"] for setting in hearsim.info()["settings"]}


def test_encrypted_transfers_do_not_enter_the_fit():
    measured = machine()
    before = hearsim.fit(measured)
    for row in (*measured["ping_pong"], *measured["pairs"], *measured["chopping"]):
        row |= {key: 2 * row[key] for key in ("tuned_s", "naive_s") if key in row}
    after = hearsim.fit(measured)
    assert (after["parameters"], after["best"]) == (before["parameters"], before["best"])
    assert after["tuned"]["error"] == pytest.approx(-0.5, abs=1e-4)


def test_noise_moves_the_prediction_little():
    measured, noise = machine(), random.Random(1)
    for name in ("ping_pong", "cipher", "stream"):
        for row in measured[name]:
            times = [key for key in row if key.endswith("_s") and key not in ("work_s", "tuned_s")]
            row |= {key: row[key] * noise.uniform(0.97, 1.03) for key in times}
    assert abs(hearsim.fit(measured)["tuned"]["error"]) < 0.08


def test_no_parameter_is_negative():
    assert fit_line([Sample(1, 2, 1), Sample(2, 1, 1)]) == Line(pytest.approx(1.5), 0)
    assert fit_line([Sample(1, 0, 1), Sample(2, 5, 1)]) == Line(0, pytest.approx(2))


def test_the_command_prints_and_plots(hear):
    hear.write(json.dumps(machine(threads=(1,))), "bench.json")
    done = hear("fit", "bench.json", "--size", "3MiB", "--out", "out")
    assert done.returncode == 0, done.stderr
    saved = json.loads((hear.folder / "out" / "fit.json").read_text())
    assert saved == hearsim.fit(hear.folder / "bench.json", 3 * 2**20)
    assert (saved["format"], saved["tuned"], saved["best"]["threads"]) == (1, None, 1)
    assert done.stdout.splitlines()[-1].split() == [
        f"{k}={v}" for k, v in saved["settings"].items()
    ]
    assert "Only one thread was measured" in done.stdout
    assert (hear.folder / "out" / "fit.png").read_bytes().startswith(b"\x89PNG")

    hear.write("# Ping-pong", "table.txt")
    done = hear("fit", "table.txt", "--json")
    assert (done.returncode, done.stdout) == (2, "")
    (message,) = done.stderr.splitlines()
    assert message.startswith("hear: table.txt: Invalid JSON")


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda m: m.update(format=2), "format"),
        (lambda m: m.pop("cipher"), "cipher: Field required"),
        (lambda m: m.update(stream=[]), "stream: fewer than two sizes"),
        (lambda m: m["ping_pong"][3].update(native_s=0), "ping_pong.3.native_s"),
        (lambda m: m["cipher"][0].update(seal_s=float("nan")), "cipher.0.seal_s"),
        (lambda m: m["pairs"][0].update(right=False), "pairs: the benchmark received wrong data"),
    ],
)
def test_bad_measurements_are_refused(spoil, message):
    measured = machine()
    spoil(measured)
    with pytest.raises(hearsim.InputError, match=message):
        hearsim.fit(measured)


def test_bad_arguments_are_refused(tmp_path):
    with pytest.raises(hearsim.InputError, match="absent: cannot be read"):
        hearsim.fit(tmp_path / "absent")
    for size in ("0 B", "4", "much"):
        with pytest.raises(hearsim.InputError, match="--size"):
            hearsim.fit(machine(), size)
    with pytest.raises(hearsim.InputError, match="--size"):
        hearsim.bench_gcm(["1 GiB"])


def test_each_installed_library_is_measured(hear):
    result = hearsim.bench_gcm([1, "4099 B"], "1 ms")
    found = {(rate["library"], rate["key_bits"], rate["size_bytes"]) for rate in result["rates"]}
    present = set(libraries.LIBRARIES) - set(result["absent"])
    everything = {
        (name, bits, size) for name in present for bits in (128, 256) for size in (1, 4099)
    }
    sodium = {key for key in everything if key[0] == "libsodium"}  # it depends on the CPU
    assert everything - sodium <= found <= everything - {key for key in sodium if key[1] == 128}
    assert all(0 < rate["open_bytes_per_s"] < 1e13 for rate in result["rates"])
    done = hear("bench-gcm", "--size", "16B", "--time", "1ms")
    assert "OpenSSL 256 open" in done.stdout, done.stderr
    assert "hearsim 128 seal" in done.stdout


def test_a_library_that_disagrees_is_not_timed(tmp_path, monkeypatch, request):
    for name in ("hear-gcm-bench", "openssl.so", "hearsim.so"):
        shutil.copy(libraries.FOLDER / name, tmp_path)
    # OpenSSL's own module, given another key: it opens what it seals, but no one else does.
    source = request.config.rootpath / "libhear-compat" / "bench" / "gcm"
    (tmp_path / "wrong.cpp").write_text(f"""
        #include <dlfcn.h>
        #include "{source}/library.hpp"
        hear::bench::Aead* hear::bench::hear_make_aead(Text key) {{
          static const std::uint8_t other[32] = {{}};
          void* make = dlsym(dlopen("{tmp_path}/openssl.so", RTLD_NOW), "hear_make_aead");
          return reinterpret_cast<decltype(&hear_make_aead)>(make)({{other, key.size()}});
        }}""")
    compiler = ["c++", "-std=c++20", "-shared", "-fPIC", "wrong.cpp", "-o", "cryptopp.so"]
    subprocess.run(compiler, cwd=tmp_path, check=True)
    monkeypatch.setattr(libraries, "FOLDER", tmp_path)
    with pytest.raises(hearsim.RunError, match=r"cryptopp\.so disagrees with .*openssl\.so"):
        hearsim.bench_gcm([64], "1 ms")

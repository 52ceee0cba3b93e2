"""Other libraries' arrays in the Python API, and how it behaves as a Python package."""

import copy
import pickle
import subprocess
import sys

import numpy as np
import pytest

import hearsim
from hearsim import InputError, Plan, combine, local_communicators


class Foreign:
    """An array that has nothing but DLPack."""

    def __init__(self, array, device=1):
        self._array, self._device = array, device

    def __dlpack__(self, **options):
        return self._array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self._device, 0


class OlderForeign(Foreign):
    def __dlpack__(self, stream=None):
        return self._array.__dlpack__()


@pytest.mark.parametrize("wrap", [Foreign, OlderForeign])
@pytest.mark.parametrize("dtype", ["bool", "int16", "float16", "float64", "complex64"])
def test_values_results_and_buffers(dtype, wrap):
    data = np.arange(24).reshape(2, 3, 4).astype(dtype)
    options = {"op": "lor" if dtype == "bool" else "sum"}
    plan, comms = Plan(dtype, (3, 4), 2, **options), local_communicators(2)
    calls, out = [comm.start(plan) for comm in comms], np.zeros((3, 4), dtype)
    for _ in plan.rounds:
        total = combine([call.encrypt(wrap(row)) for call, row in zip(calls, data, strict=True)])
        for call in calls:
            call.decrypt(total, out=wrap(out))
    assert np.array_equal(out, data[0] + data[1])
    assert np.array_equal(hearsim.allreduce(wrap(data), **options), out)
    assert np.array_equal(hearsim.allreduce([*map(wrap, data)], **options), out)
    comms[1].open(wrap(comms[0].seal(wrap(data[1]), 1)), 0, out=wrap(out))
    assert np.array_equal(out, data[1])


def test_arrays_that_cannot_be_shared_are_refused():
    call = local_communicators(1)[0].start(Plan("int32", 4, 1))
    values, frozen = np.arange(8, dtype=np.int32), np.frombuffer(bytes(16), np.int32)
    for message, array in {
        "not in host memory": Foreign(values[:4], device=2),
        "not C-contiguous": Foreign(values[::2]),
        "not int64": Foreign(np.arange(4)),
        "cannot be shared through DLPack": OlderForeign(frozen),
    }.items():
        with pytest.raises(InputError, match=message):
            call.encrypt(array)
    if np.lib.NumpyVersion(np.__version__) >= "2.1.0":
        with pytest.raises(InputError, match="read-only"):
            call.decrypt(call.encrypt(Foreign(frozen)), out=Foreign(frozen))


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_pickled_plan_serves_beside_the_original(duplicate):
    plan = Plan("bfloat16", (2, 50), 2, scheme="scaled", gamma=5, scale_block=10, verify=True)
    plans = [plan, duplicate(plan)]
    assert plans[1] == plan
    calls = [comm.start(each) for comm, each in zip(local_communicators(2), plans, strict=True)]
    for _ in plan.rounds:
        total = combine([duplicate(call.encrypt(np.ones((2, 50), "bfloat16"))) for call in calls])
        results = [call.decrypt(total) for call in calls]
    assert (np.array(results) == 2).all()


def run_python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=120)


def test_dir_lists_the_lazily_imported_names():
    assert (
        run_python("import hearsim; assert {*hearsim.__all__} <= {*dir(hearsim)}").returncode == 0
    )


def test_a_plan_that_outlives_the_interpreter_is_not_reported():
    leak = "ctypes.pythonapi.Py_IncRef(ctypes.py_object(hearsim.Plan('int32', 4, 2)))"
    done = run_python(f"import ctypes, hearsim; {leak}")
    assert (done.returncode, done.stderr) == (0, "")


def test_the_backend_says_what_to_install():
    done = run_python("import sys; sys.modules['torch'] = None; import hearsim.torch")
    assert "hearsim.torch needs PyTorch; install it" in done.stderr

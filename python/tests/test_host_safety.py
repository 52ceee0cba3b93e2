"""Keys, misuse, verification and sealed messages in the Python API."""

import copy
import dataclasses
import pickle
import subprocess
import sys

import numpy as np
import pytest

from hearsim import (
    AuthenticationError,
    Ciphertext,
    Communicator,
    InputError,
    PadReuseError,
    Plan,
    combine,
    local_communicators,
)
from hearsim.host import SEGMENT_BYTES

SECRET = bytes(range(16))
ONES = np.ones(8, np.float32)


def start(comms, **options):
    return [comm.start(Plan("float32", 8, len(comms), **options)) for comm in comms]


def connected(*secrets):
    comms = [Communicator(rank, len(secrets)) for rank in range(len(secrets))]
    for comm, secret in zip(comms, secrets, strict=True):
        comm.connect(secret, [each.nonce for each in comms])
    return comms


def python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)


def test_one_secret_never_gives_the_same_key_twice():
    seen = set()
    for _ in range(3):
        calls = start(connected(SECRET, SECRET))
        sent = [call.encrypt(ONES) for call in calls]
        assert (calls[1].decrypt(combine(sent)) == 2).all()
        seen.add(sent[0].data.tobytes())
    assert len(seen) == 3


def test_connecting_is_checked():
    comm, other = Communicator(0, 2), Communicator(1, 2)
    nonces = [comm.nonce, other.nonce]
    with pytest.raises(InputError, match="connect it first"):
        comm.seal(b"", 1)
    for secret, given in [(SECRET[1:], nonces), (SECRET, nonces[::-1]), (SECRET, nonces[:1])]:
        with pytest.raises(InputError):
            comm.connect(secret, given)
    with pytest.raises(InputError, match="only zeros"):  # the key of a job of one rank
        comm.connect(SECRET, [comm.nonce, bytes(32)])
    comm.connect(SECRET, nonces)
    for keyed in (comm, local_communicators(2)[0]):
        with pytest.raises(PadReuseError):
            keyed.connect(SECRET, [keyed.nonce, other.nonce])


def test_keys_cannot_be_copied():
    (comm,) = local_communicators(1)
    for keyed in (comm, *start([comm]), comm.begin_sealing(0)):
        for duplicate in (pickle.dumps, copy.copy, copy.deepcopy):
            with pytest.raises(TypeError, match="holds a key"):
                duplicate(keyed)


def test_a_forked_child_cannot_use_the_key():
    done = python(
        "import hearsim, os\n"
        "(comm,) = hearsim.local_communicators(1)\n"
        "if os.fork(): os.wait()\n"
        "print(comm.seal(b'', 0).size)"
    )
    assert done.stdout == "24\n"
    assert "PadReuseError" in done.stderr


def test_importing_loads_no_numpy():
    assert python("import hearsim, sys; print('numpy' in sys.modules)").stdout == "False\n"


@pytest.mark.parametrize("scheme", ["exact", "aligned", "scaled", "sealed"])
@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        (ONES.view(np.int32), {}, "dtype"),
        (ONES.astype(">f4"), {}, "byte-swapped"),
        (ONES[::-1], {}, "contiguous"),
        (ONES.tolist(), {}, "NumPy array"),
        (ONES[:4], {}, "shape"),
        (ONES, {"offset": 4}, "run past"),
        (ONES, {"offset": -1}, "offset"),
        (ONES, {"round": 1}, "round"),
    ],
)
def test_misuse_writes_nothing(scheme, values, options, message):
    (call,), out = start(local_communicators(1), scheme=scheme), bytearray(4096)
    with pytest.raises(InputError, match=message):
        call.encrypt(values, out=out, **options)
    call.encrypt(ONES)
    with pytest.raises(PadReuseError):
        call.encrypt(ONES, out=out)
    assert not any(out)


def test_plain_is_refused():
    with pytest.raises(InputError, match="does not encrypt"):
        Plan("int32", 1, 1, scheme="plain")


def test_wrong_ciphertexts_are_refused():
    comms = local_communicators(3)
    calls = start(comms)
    sent = [call.encrypt(ONES) for call in calls]
    strangers = {
        "call": start(comms),
        "plan": start(comms, scheme="fixed"),
        "key": start(local_communicators(3)),
    }
    for label, others in strangers.items():
        theirs = [call.encrypt(ONES) for call in others]
        with pytest.raises(InputError, match=f"differ in their {label}"):
            combine([sent[0], theirs[1]])
        with pytest.raises(InputError, match=label):
            calls[0].decrypt(combine(theirs))
    for message, action in {
        "missing": lambda: combine(sent[::2]),
        "two of them": lambda: combine([*sent, sent[1]]),
        "partial=True": lambda: calls[0].decrypt(combine(sent[:2])),
        "must have": lambda: Ciphertext.from_bytes(calls[0].plan, sent[0].to_bytes()[:-1]),
        "another": lambda: Ciphertext.from_bytes(Plan("int32", 8, 3), sent[0].to_bytes()),
        "read-only": lambda: calls[0].decrypt(combine(sent), out=np.frombuffer(bytes(32), "f4")),
        "key": lambda: combine(call.encrypt(ONES) for call in start(connected(SECRET, bytes(16)))),
    }.items():
        with pytest.raises(InputError, match=message):
            action()


def test_both_rounds_have_the_same_contributors():
    calls = start(local_communicators(3), scheme="aligned")
    sent = [call.encrypt(ONES) for call in calls]
    for call, total in zip(calls, [sent[:2], sent, sent[:2]], strict=True):
        assert call.decrypt(combine(total), partial=True) is None
    with pytest.raises(InputError, match="only they"):
        calls[2].encrypt(ONES)
    with pytest.raises(InputError, match="earlier round"):
        combine(call.encrypt(ONES) for call in calls[:2])


@pytest.mark.parametrize("scheme", ["aligned", "scaled"])
@pytest.mark.parametrize("others", [slice(0, 4), slice(0, 3)], ids=["all", "three"])
def test_verify_catches_a_rank_that_was_handed_another_run(scheme, others):
    def second_round(run_of_rank_1):
        calls = start(local_communicators(4), scheme=scheme, verify=True)
        values = [ONES, ONES, 100 * ONES, ONES]
        sent = [call.encrypt(own) for call, own in zip(calls, values, strict=True)]
        for rank, call in enumerate(calls):
            call.decrypt(combine(sent[run_of_rank_1 if rank == 1 else others]), partial=True)
        sent = [call.encrypt(own) for call, own in zip(calls[others], values, strict=False)]
        sent[1] = dataclasses.replace(sent[1], agreed=sent[0].agreed)
        return calls[0].decrypt(combine(sent), partial=True)

    assert (second_round(others) == 99 + others.stop).all()
    for run in (slice(0, 2), slice(1, others.stop)):
        with pytest.raises(AuthenticationError):
            second_round(run)


def test_a_sealed_round_is_sealed():
    calls = start(local_communicators(2), op="max")
    sent = [call.encrypt(ONES) for call in calls]
    assert ONES[:2].tobytes() not in sent[0].to_bytes()
    out = np.full(8, 7, np.float32)
    for first, second in [(1, 0), (0, 0)]:
        forged = sent[0].with_data(np.concatenate([sent[first].data, sent[second].data]))
        with pytest.raises(AuthenticationError):
            calls[0].decrypt(forged, out=out)
    assert (out == 7).all()


@pytest.mark.parametrize("fault", ["flipped", "dropped"])
def test_failed_verification_retires_the_key(fault):
    comms = local_communicators(2)
    calls = start(comms, verify=True)
    sent = [call.encrypt(ONES) for call in calls]
    total = combine(sent)
    total.data[7] ^= 0x80
    forged, out = total if fault == "flipped" else sent[0].with_data(sent[0].data), ONES.copy()
    with pytest.raises(AuthenticationError):
        calls[0].decrypt(forged, out=out)
    assert (out == 1).all()
    with pytest.raises(AuthenticationError, match="make a new one"):
        comms[0].start(calls[0].plan)


@pytest.mark.parametrize("size", [0, 1, SEGMENT_BYTES, SEGMENT_BYTES + 1, 3 * SEGMENT_BYTES])
def test_messages_open_once_and_in_order(size):
    sender, receiver = local_communicators(2)
    message = np.random.default_rng(size).bytes(size)
    sealed = [sender.seal(message, 1, tag=5) for _ in range(4)]
    assert receiver.open(sealed[0], 0, tag=5).tobytes() == message
    for wrong, tag in [(sealed[0], 5), (sealed[2][:-1], 5), (sealed[0], 6)]:
        with pytest.raises(AuthenticationError):
            receiver.open(wrong, 0, tag=tag)
    assert receiver.open(sealed[3], 0, tag=5).tobytes() == message


@pytest.mark.parametrize("truncated", [False, True])
def test_streams(truncated):
    sender, receiver = local_communicators(2)
    sealing = sender.begin_sealing(1)
    first, last = sealing.seal(b"x" * SEGMENT_BYTES), sealing.seal(b"end", last=True)
    opening = receiver.begin_opening(sealing.header, 0)
    if truncated:
        with pytest.raises(AuthenticationError):
            opening.open(first, last=True)
    else:
        assert opening.open(first).tobytes() == b"x" * SEGMENT_BYTES
        assert opening.open(last, last=True).tobytes() == b"end"

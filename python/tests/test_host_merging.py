"""Reducing hop by hop with `Call.merge`, and pairwise float sums."""

import random
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

import hearsim
from hearsim import AuthenticationError, Ciphertext, InputError, Plan, combine
from hearsim.host import SEGMENT_BYTES

NONCE = slice(4, 12)  # of a merged message, after the rank that sealed it


def start(plan):
    return [comm.start(plan) for comm in hearsim.local_communicators(plan.ranks)]


def sealed_job(ranks=4, count=8):
    calls = start(Plan("int32", count, ranks, scheme="sealed"))
    return calls, [call.encrypt(np.full(count, 10**r, np.int32)) for r, call in enumerate(calls)]


def merge_in_a_random_tree(calls, sent, rng):
    """Any rank does any hop, on parts that come as bytes, some of them only joined."""
    while len(sent) > 1:
        first, width = rng.randrange(len(sent) - 1), rng.randint(2, 3)
        parts = sent[first : first + width]
        joins = not any(part.merged for part in parts) and rng.random() < 0.3
        total = combine(parts) if joins else rng.choice(calls).merge(parts[::-1])
        sent[first : first + width] = [Ciphertext.from_bytes(total.plan, total.to_bytes())]
    return sent[0]


@pytest.mark.parametrize(
    ("dtype", "op", "options"),
    [
        ("int64", "sum", {"scheme": "sealed"}),
        ("int16", "max", {}),
        ("complex128", "prod", {}),
        ("float32", "sum", {"scheme": "aligned", "verify": True}),
        ("float64", "sum", {"scheme": "aligned", "exponent_block": 8}),
        ("float32", "sum", {"scheme": "scaled"}),
    ],
)
@pytest.mark.parametrize("count", [0, 5, SEGMENT_BYTES + 1])
def test_any_tree_gives_every_rank_the_result(dtype, op, options, count):
    data = np.random.default_rng(count).integers(-9, 10, (7, count)).astype(dtype)
    plan, rng = Plan(dtype, count, 7, op=op, **options), random.Random(count)
    calls = start(plan)
    for round in range(len(plan.rounds)):
        sent = [call.encrypt(row, round=round) for call, row in zip(calls, data, strict=True)]
        total = merge_in_a_random_tree(calls, sent, rng)
        results = [call.decrypt(total) for call in calls]
    for result in results:
        assert (result == getattr(data, op)(axis=0)).all()


def test_what_a_rank_opens_does_not_grow_with_the_ranks():
    calls, values = start(Plan("float32", 1024, 256)), np.ones(1024, np.float32)
    sent = [call.encrypt(values) for call in calls]
    assert combine(sent).data.size // 1024 == 326
    assert calls[9].merge(sent).data.size == 4 + 8 + 1024 + 256 + 16


def test_a_merged_run_is_a_prefix_and_can_be_merged_in_place():
    calls, sent = sealed_job()
    total = calls[0].merge(sent[:1])
    for rank, expected in [(1, 11), (2, 111), (3, 1111)]:
        total = calls[rank].merge([total, sent[rank]], out=total.data)
        assert (calls[0].decrypt(total, partial=True) == expected).all()


@pytest.mark.parametrize("count", [8, SEGMENT_BYTES])
def test_a_rank_never_repeats_a_nonce(count):
    comms = hearsim.local_communicators(2)
    plan, values = Plan("int32", count, 2, scheme="sealed"), np.zeros(count, np.int32)
    nonces, bodies = [], []
    for _ in range(2):
        calls = [comm.start(plan) for comm in comms]
        sent = [call.encrypt(values) for call in calls]
        with ThreadPoolExecutor(4) as pool:
            merged = [each.data for each in pool.map(calls[1].merge, [sent] * 8)]
        others = [sent[1].data, comms[1].seal(values, 0)]
        nonces += [each[NONCE] for each in merged] + [each[:8] for each in others]
        # The plaintext is zeros, so these are key streams.
        bodies += [each[12:28] for each in (*merged, calls[0].merge(sent).data)]
        bodies += [each[8:24] for each in (*others, sent[0].data)]
    assert len({each.tobytes() for each in nonces}) == len(nonces) == 20
    assert len({each.tobytes() for each in bodies}) == len(bodies) == 24


def test_every_altered_byte_is_noticed_and_nothing_is_written():
    calls, sent = sealed_job()
    merged, out = calls[1].merge(sent[:3]), np.zeros(64, np.uint8)
    for place in range(merged.data.size):
        forged = merged.with_data(merged.data.copy(), merged.ranks)
        forged.data[place] ^= 1
        with pytest.raises(AuthenticationError):
            calls[3].merge([forged, sent[3]], out=out)
        with pytest.raises(AuthenticationError):
            calls[3].decrypt(forged, partial=True, out=out.view(np.int32)[:8])
    assert not out.any()


def test_a_merged_message_holds_only_for_its_ranks_range_and_call():
    comms, plan = hearsim.local_communicators(4), Plan("int32", 8, 4, scheme="sealed")
    calls = [comm.start(plan) for comm in comms]
    later = comms[0].start(plan)
    sent = [call.encrypt(np.ones(4, np.int32), offset=0) for call in calls]
    merged = calls[1].merge(sent[1:3])
    assert (calls[0].decrypt(merged, partial=True) == 2).all()
    own_as_merged = np.concatenate([merged.data[:4], sent[1].data])
    for call, forged in [
        *((calls[0], replace(merged, ranks=run)) for run in (range(4), range(3), range(1, 4))),
        (calls[0], replace(merged, offset=4)),
        (later, replace(merged, call=1)),
        (calls[0], sent[1].with_data(merged.data[4:], range(1, 2))),
        (calls[0], sent[1].with_data(own_as_merged, range(1, 2))),
    ]:
        with pytest.raises(AuthenticationError):
            call.decrypt(forged, partial=True)


def test_wrong_parts_are_refused():
    calls, sent = sealed_job()
    merged = calls[0].merge(sent[:2])
    for message, action in {
        "one or more": lambda: calls[0].merge([]),
        "missing": lambda: calls[0].merge([merged, sent[3]]),
        "two of them": lambda: calls[0].merge([merged, sent[1]]),
        "another key": lambda: calls[0].merge(sealed_job()[1]),
        "use Call.merge": lambda: combine([merged, sent[2]]),
        "out": lambda: calls[0].merge(sent, out=sent[0].data),
        "partial=True": lambda: calls[0].decrypt(merged),
    }.items():
        with pytest.raises(InputError, match=message):
            action()


@pytest.mark.parametrize(
    ("scheme", "options"),
    [("auto", {}), ("sealed", {}), ("aligned", {}), ("scaled", {"gamma": 5})],
)
def test_1024_bfloat16_ones_give_1024(scheme, options):
    ones = np.ones((1024, 32), "bfloat16")
    assert (hearsim.allreduce(ones, scheme=scheme, **options) == 1024).all()


def test_hfp_is_combined_pairwise():
    calls = start(Plan("bfloat16", 32, 1024, scheme="hfp", gamma=2))
    total = combine(call.encrypt(np.ones(32, "bfloat16")) for call in calls)
    np.testing.assert_allclose(calls[0].decrypt(total).astype(float), 1024, rtol=2**-6)


@pytest.mark.parametrize("ranks", [1, 2, 3, 6, 7, 8, 13, 100])
def test_joined_and_merged_sums_follow_the_same_binary_tree(ranks):
    def pairwise(rows):
        half = 1 << (len(rows) - 1).bit_length() >> 1
        return pairwise(rows[:half]) + pairwise(rows[half:]) if half else rows[0]

    data = np.random.default_rng(ranks).normal(size=(ranks, 200)).astype(np.float16)
    calls = start(Plan("float16", 200, ranks, scheme="sealed"))
    sent = [call.encrypt(row) for call, row in zip(calls, data, strict=True)]
    for total in (combine(sent), calls[-1].merge(sent)):
        np.testing.assert_array_equal(calls[0].decrypt(total), pairwise(data))

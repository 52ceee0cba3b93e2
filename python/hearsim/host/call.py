"""One rank's part in one reduction."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import NoReturn

import numpy as np

from hearsim import _native
from hearsim.errors import InputError
from hearsim.host.arguments import Array, Buffer, Values, integer, readable, values_of, writable
from hearsim.host.ciphertext import Ciphertext, combine, in_rank_order, merged_bytes
from hearsim.host.plan import Plan


class Keyed:
    """Holds a key, and so cannot be copied or pickled: the copy would use the same pads."""

    def __reduce__(self) -> NoReturn:
        raise TypeError(f"a {type(self).__name__} holds a key, and cannot be copied or pickled")


class Call(Keyed):
    """Comes from `Communicator.start`. Threads may work on different ranges at once."""

    def __init__(self, member: _native.Member, plan: Plan) -> None:
        self._native = member.start(plan._native)
        self._plan = plan
        self._rank = member.rank
        self._key_id = member.key_id()
        self._number = self._native.number()

    @property
    def plan(self) -> Plan:
        return self._plan

    @property
    def number(self) -> int:
        """How many calls the communicator started before this one."""
        return self._number

    def encrypt(
        self,
        values: Values,
        *,
        offset: int | None = None,
        round: int | None = None,
        out: Buffer | None = None,
    ) -> Ciphertext:
        """Encrypt an array of the plan's shape, or the elements from `offset` on in C order.

        `round` defaults to the first that is not yet decrypted for these elements. Every round
        takes the same values.
        """
        plan = self._plan
        values = values_of("values", values, plan.dtype)
        if offset is None and values.shape != plan.shape:
            raise InputError(
                f"values: the plan's shape is {plan.shape}, not {values.shape}; "
                "to encrypt a range, give its offset"
            )
        offset, count = 0 if offset is None else integer("offset", offset), values.size
        round = self._native.next_round(offset, count) if round is None else round
        data = writable(out, plan.wire_bytes(round, count))
        self._native.encrypt(round, offset, plan._dtype_name, readable("values", values), data)
        first, last = self._native.agreed() if round > 0 else (0, plan.ranks - 1)
        own, agreed = range(self._rank, self._rank + 1), range(first, last + 1)
        return Ciphertext(plan, self._key_id, self._number, round, offset, count, own, agreed, data)

    def merge(self, ciphertexts: Iterable[Ciphertext], *, out: Buffer | None = None) -> Ciphertext:
        """Do one hop of a reduction, on any rank. The ciphertexts' ranks must join into one run.

        A sealed round is opened, reduced and sealed again as one message that every rank can open.
        Any other round is combined. Floats are added pairwise.
        """
        parts = in_rank_order(ciphertexts)
        first = parts[0]
        self._require_same_call(first)
        if not first.sealed:
            return combine(parts, out=out)
        data = writable(out, merged_bytes(self._plan, first.round, first.count))
        runs = [((part.ranks.start, part.ranks.stop - 1), part.data) for part in parts]
        self._native.merge(first.round, first.offset, first.count, runs, data)
        return replace(first, ranks=range(first.ranks.start, parts[-1].ranks.stop), data=data)

    def decrypt(
        self, ciphertext: Ciphertext, *, partial: bool = False, out: Values | None = None
    ) -> Array | None:
        """Return the result after the last round, and None after an earlier round.

        A ciphertext that lacks some ranks is refused, unless `partial` is set.
        """
        self._require_own(ciphertext, partial)
        plan, count, ranks = self._plan, ciphertext.count, ciphertext.ranks
        result = self._result(count, out) if ciphertext.round == len(plan.rounds) - 1 else None
        self._native.decrypt(
            ciphertext.round,
            ciphertext.offset,
            count,
            (ranks.start, ranks.stop - 1),
            ciphertext.data,
            plan._dtype_name,
            writable(result, 0 if result is None else result.nbytes),
        )
        return result

    def allreduce(
        self,
        values: Values,
        exchange: Callable[[Ciphertext], Ciphertext],
        *,
        out: Values | None = None,
    ) -> Array:
        """Run every round. `exchange` takes this rank's ciphertext and returns the combined one."""
        result = self._result(self._plan.count, out)
        for round in range(len(self._plan.rounds)):
            self.decrypt(exchange(self.encrypt(values, round=round)), out=result)
        return result

    def _result(self, count: int, out: Values | None) -> Array:
        if out is None:
            whole = count == self._plan.count
            return np.empty(self._plan.shape if whole else count, self._plan.dtype)
        out = values_of("out", out, self._plan.dtype)
        if out.size != count:
            raise InputError(f"out: it has {out.size} elements, but must have {count}")
        writable(out, out.nbytes)
        return out

    def _require_same_call(self, ciphertext: Ciphertext) -> None:
        if not isinstance(ciphertext, Ciphertext):
            raise InputError("ciphertext: label raw bytes with Ciphertext.with_data or from_bytes")
        if ciphertext.plan != self._plan:
            raise InputError("ciphertext: it has another plan; give all ranks the same arguments")
        if ciphertext.key_id != self._key_id:
            raise InputError("ciphertext: it has another key; ranks must share secret and nonces")
        if ciphertext.call != self._number:
            raise InputError(
                f"ciphertext: it is from call {ciphertext.call}, not {self._number}; "
                "all ranks must start their calls in one order"
            )

    def _require_own(self, ciphertext: Ciphertext, partial: bool) -> None:
        self._require_same_call(ciphertext)
        if ciphertext.round > 0 and ciphertext.ranks != ciphertext.agreed:
            raise InputError(f"ciphertext: every round must cover the ranks {ciphertext.agreed}")
        if not partial and len(ciphertext.ranks) != self._plan.ranks:
            raise InputError(
                f"ciphertext: it covers only the ranks {ciphertext.ranks}; "
                "combine them all, or pass partial=True"
            )

    def __repr__(self) -> str:
        return f"<Call {self._number} on rank {self._rank}: {self._plan!r}>"

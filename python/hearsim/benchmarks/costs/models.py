"""The cost models. None of their parameters comes from an encrypted transfer."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from hearsim.benchmarks.costs.measurements import Measurements, Pairs
from hearsim.benchmarks.costs.regression import Ranges, Sample, fit_ranges


@dataclass(frozen=True)
class MaxRate:
    """alpha + m / (A + B (t - 1)), with B = gain * A, and the time to wake the other threads."""

    one_thread: Ranges
    gain: float | None = None  # unknown if only one thread was measured
    wake_s: float = 0

    def shared_s(self, size: float, workers: int) -> float:
        line = self.one_thread.line(size)
        speed_up = 1 + (1 if self.gain is None else self.gain) * (workers - 1)
        return line.alpha_s + line.beta_s_per_byte * size / speed_up

    def __call__(self, size: float, threads: int = 1) -> float:
        return self.shared_s(size, threads) + (self.wake_s if threads > 1 else 0)


@dataclass(frozen=True)
class Models:
    transfer: Ranges  # one native message
    gap: Ranges  # between the chunks of a native stream
    cpu: Ranges  # the part of the gap that computation cannot hide
    seal: MaxRate
    open: MaxRate
    pairs: Ranges | None  # one message of each pair, by their bytes together

    def naive_s(self, size: float) -> float:
        return self.seal(size) + self.transfer(size) + self.open(size)

    def chopped_s(self, size: float, chunks: int, threads: int, *, free_overlap: bool) -> float:
        chunk = size / chunks
        seal, open_ = self.seal(chunk, threads), self.open(chunk, threads)
        if free_overlap:
            period = max(seal, open_, self.transfer.line(chunk).beta_s_per_byte * chunk)
        else:
            period = max(max(seal, open_) + self.cpu(chunk), self.gap(chunk))
        return seal + (chunks - 1) * period + self.transfer(chunk) + open_

    def cpu_share(self, chunk: float) -> float:
        return self.cpu(chunk) / self.gap(chunk)

    def naive_pairs_s(self, row: Pairs, transfer_s: float, *, free_overlap: bool) -> float:
        """The time of one message. Senders seal while they send; receivers open a whole window."""
        seal, open_ = (_each_s(cipher, row) for cipher in (self.seal, self.open))
        share = 0 if free_overlap else min(self.cpu_share(row.bytes), 1)
        period = max(seal + share * transfer_s, transfer_s)
        return (seal + (row.window - 1) * period + transfer_s) / row.window + open_


def _each_s(cipher: MaxRate, row: Pairs) -> float:
    # A loss from more threads does not carry over to more processes.
    if cipher.gain is not None and cipher.gain < 0:
        return row.pairs * cipher(row.bytes)
    return cipher.shared_s(row.pairs * row.bytes, row.pairs)


def _relative(points: Iterable[tuple[float, float]]) -> list[Sample]:
    return [Sample(size, time, time) for size, time in points]


def fit_max_rate(points: Sequence[tuple[int, int, float]]) -> MaxRate:
    """Each point is bytes, threads and seconds."""
    single = fit_ranges(_relative((size, time) for size, threads, time in points if threads == 1))
    several = [point for point in points if point[1] > 1]
    if not several:
        return MaxRate(single)

    def with_gain(gain: float) -> MaxRate:
        awake = MaxRate(single, gain)
        excess = sum((time - awake(size, threads)) / time**2 for size, threads, time in several)
        return MaxRate(single, gain, max(excess / sum(time**-2 for *_, time in several), 0))

    def misfit(gain: float) -> float:
        model = with_gain(gain)
        return sum((model(size, threads) / time - 1) ** 2 for size, threads, time in several)

    # Threads that share a core can slow each other, but the rate stays above zero.
    low, high = -0.99 / (max(threads for _, threads, _ in several) - 1), 2.0
    for _ in range(6):
        step = (high - low) / 40
        best = min((low + step * index for index in range(41)), key=misfit)
        low, high = max(low, best - step), min(high, best + step)
    return with_gain(best)


def fit_models(measured: Measurements) -> Models:
    transfer = fit_ranges(_relative((row.bytes, row.native_s) for row in measured.ping_pong))
    gaps, cpu_times = [], []
    for row in measured.stream:
        # The chopping formula, solved for its period, with `work_s` in place of the cipher.
        chunk, periods = row.bytes / row.chunks, row.chunks - 1
        scale = row.idle_s / row.chunks
        gaps.append(Sample(chunk, max((row.idle_s - transfer(chunk)) / periods, scale / 10), scale))
        busy_period = (row.busy_s - transfer(chunk) - 2 * row.work_s) / periods
        cpu_times.append(Sample(chunk, busy_period - row.work_s, scale))
    together = _relative((row.pairs * row.bytes, row.native_s) for row in measured.pairs)
    return Models(
        transfer=transfer,
        gap=fit_ranges(gaps),
        cpu=fit_ranges(cpu_times),
        seal=fit_max_rate([(row.bytes, row.threads, row.seal_s) for row in measured.cipher]),
        open=fit_max_rate([(row.bytes, row.threads, row.open_s) for row in measured.cipher]),
        pairs=fit_ranges(together) if together else None,
    )

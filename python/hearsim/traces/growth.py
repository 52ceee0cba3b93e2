"""Making ranks that have no file: those that are missing, and those of a larger job.

Such a rank runs a recorded rank's program, in its own groups and with its own partners. That is
done only where the groups and partners follow a pattern, and `matching` then checks the outcome.
"""

import copy
from array import array
from collections import defaultdict
from collections.abc import Iterable

from hearsim._base.text_files import natural_order
from hearsim.errors import InputError
from hearsim.traces.job import Group, Job, Link, Rank, show_ranks
from hearsim.traces.program import NO_PARTNER, Members, RankTrace

_MAX_LINKS = 4_000_000  # of all ranks together


def _regular_group(rank: int, size: int, stride: int) -> range:
    """The rank's group, when a job is cut into groups of `size` ranks that are `stride` apart."""
    first = rank - rank // stride % size * stride
    return range(first, first + size * stride, stride)


def _stride_of(ranks: Members, job_size: int) -> int | None:
    """None unless groups like this one cut the whole job into equal parts."""
    if not isinstance(ranks, range):
        return None
    stride = ranks.step if len(ranks) > 1 else 1
    divides_job = job_size % (len(ranks) * stride) == 0
    return stride if divides_job and ranks == _regular_group(ranks[0], len(ranks), stride) else None


def _with_groups_numbered(job: Job) -> dict[int, Rank]:
    """The ranks, with each group renamed to its number among the groups with the same members.

    Profilers give each group a unique name, which cannot be derived for a rank without a file.
    """
    ranks = {}
    for number, rank in job.ranks.items():
        by_members = defaultdict(list)
        for group in sorted({link.group for link in rank.links}, key=_name_order):
            by_members[group.ranks].append(group)
        renamed = {
            group: Group(f"#{place}", members)
            for members, groups in by_members.items()
            for place, group in enumerate(groups, 1)
        }
        links = tuple(Link(renamed[group], partner) for group, partner in rank.links)
        ranks[number] = Rank(rank.program, links)
    return ranks


def _name_order(group: Group) -> list[str]:
    return natural_order(group.name)


def _offset(link: Link, rank: int) -> int:
    """The signed distance from the rank to its partner, the shorter way round the group."""
    size = len(link.group.ranks)
    ahead = (link.partner - link.group.ranks.index(rank)) % size
    return ahead if 2 * ahead <= size else ahead - size


def _moved(link: Link, template: int, rank: int, members: Members) -> Link:
    """The link of the rank `template`, translated to `rank` in the group of `members`."""
    group = Group(link.group.name, members)
    if link.partner == NO_PARTNER:
        return Link(group, NO_PARTNER)
    return Link(group, (members.index(rank) + _offset(link, template)) % len(members))


def _require_few_links(job: Job, size: int) -> None:
    if size * max(len(rank.links) for rank in job.ranks.values()) > _MAX_LINKS:
        raise InputError(f"{size:,} ranks would have over {_MAX_LINKS:,} groups and partners")


def _templates(job: Job) -> dict[int, int]:
    """For each rank, the recorded rank whose program it runs.

    That is a recorded rank of the smallest group that they share, or else any, round-robin.
    """
    recorded = list(job.ranks)
    sharing: dict[Members, list[int]] = defaultdict(list)
    for number, rank in job.ranks.items():
        for members in {group.ranks for group, partner in rank.links if partner == NO_PARTNER}:
            sharing[members].append(number)
    templates = {rank: recorded[rank % len(recorded)] for rank in range(job.size)}
    for members in sorted(sharing, key=len, reverse=True):
        own = sharing[members]
        templates |= {rank: own[place % len(own)] for place, rank in enumerate(members)}
    return templates


def filled_in(job: Job) -> Job:
    """With a program for every rank. Raises InputError if the groups follow no pattern."""
    if len(job.ranks) == job.size:
        return job
    _require_few_links(job, job.size)
    recorded, templates = _with_groups_numbered(job), _templates(job)

    def counterpart(link: Link, rank: int) -> Members:
        members = link.group.ranks
        if rank in members:
            return members
        if stride := _stride_of(members, job.size):
            return _regular_group(rank, len(members), stride)
        raise InputError(
            f"the group of {show_ranks(members)} follows no pattern that gives rank {rank}'s"
        )

    def made(rank: int) -> Rank:
        program, links = recorded[templates[rank]]
        moved = (_moved(link, templates[rank], rank, counterpart(link, rank)) for link in links)
        return Rank(program, tuple(moved))

    ranks = {rank: recorded.get(rank) or made(rank) for rank in range(job.size)}
    whose = "its program" if len(recorded) == 1 else "their programs"
    note = (
        f"The trace has only {show_ranks(recorded)} of {job.size:,}. The other ranks were filled "
        f"in with {whose}, each in its own groups and with partners at the same offsets."
    )
    return Job(job.size, ranks, (*job.notes, note))


def _spans_job(members: Members, job_size: int) -> bool:
    """Such a group grows with the job. Any other keeps its size, and is repeated."""
    return len(members) > 1 and len(members) * (_stride_of(members, job_size) or 0) == job_size


def _scaled_shape(group: Group, old_size: int, new_size: int) -> tuple[int, int]:
    """The size and stride of such groups in the new job."""
    if not (stride := _stride_of(group.ranks, old_size)):
        raise InputError(f"{group} is no regular block or stride of ranks")
    grows = _spans_job(group.ranks, old_size)
    unit = stride if grows else len(group.ranks) * stride
    if new_size % unit:
        raise InputError(f"groups like {group} need a multiple of {unit:,} ranks")
    return new_size // stride if grows else len(group.ranks), stride


def _require_rings(job: Job, size: int) -> None:
    """Partners in a group that grows must be the two neighbours, and the same on every member."""
    offsets: dict[Group, dict[int, set[int]]] = defaultdict(lambda: defaultdict(set))
    for number, rank in job.ranks.items():
        for link in rank.links:
            if link.partner != NO_PARTNER and _spans_job(link.group.ranks, job.size):
                offsets[link.group][number].add(_offset(link, number))
    for group, by_rank in offsets.items():
        first = next(iter(by_rank.values()))
        if len(group.ranks) < 4 and set().union(*by_rank.values()) - {0}:
            raise InputError(
                f"in {group}, a neighbour cannot be told from any other partner; record 4 or more"
            )
        if len(group.ranks) * size < 3 * job.size:
            raise InputError(f"the ring of {group} would have fewer than 3 members")
        for number in group.ranks:
            own = by_rank.get(number, set())
            if far := own - {-1, 0, 1}:
                partner = group.ranks[(group.ranks.index(number) + min(far)) % len(group.ranks)]
                raise InputError(
                    f"rank {number} exchanges messages with rank {partner}, which is not its "
                    "neighbour in a ring, so its partners in another job are unknown"
                )
            if own != first:
                raise InputError(
                    f"rank {number} has other neighbours than rank {next(iter(by_rank))}, "
                    "so their messages form no ring"
                )


def _with_smaller_shards(rank: Rank, growing: Iterable[int], old: int, new: int) -> RankTrace:
    """All-gathers beside reduce-scatters collect a vector of fixed size, as in sharded training."""
    trace, calls = rank.program, list(rank.program.calls)
    pairs = set(zip(trace.channel, trace.call, strict=True))
    sharded = {channel for channel, call in pairs if calls[call].kind == "reduce-scatter"}
    sharded.intersection_update(growing)
    if not sharded:
        return trace
    changed = copy.copy(trace)
    changed.calls, renumbered = dict(trace.calls), {}
    for channel, number in sorted(pairs):
        call = calls[number]
        if channel in sharded and call.kind == "all-gather":
            call = call._replace(size_bytes=-(-call.size_bytes * old // new))
        renumbered[channel, number] = changed.calls.setdefault(call, len(changed.calls))
    changed.call = array(
        "q", map(renumbered.__getitem__, zip(trace.channel, trace.call, strict=True))
    )
    return changed


def scaled(job: Job, size: int) -> Job:
    """A whole job, for another number of ranks. Raises InputError unless that is sound."""
    if job.size == 1:
        raise InputError("one rank does not show which of its communicators would grow")
    _require_few_links(job, size)
    groups = dict.fromkeys(link.group for rank in job.ranks.values() for link in rank.links)
    shapes = {group.ranks: _scaled_shape(group, job.size, size) for group in groups}
    _require_rings(job, size)
    recorded, programs = _with_groups_numbered(job), {}
    for rank in recorded.values():
        if rank.program not in programs:
            spanning = (_spans_job(link.group.ranks, job.size) for link in rank.links)
            growing = [channel for channel, spans in enumerate(spanning) if spans]
            programs[rank.program] = _with_smaller_shards(rank, growing, job.size, size)

    def made(rank: int) -> Rank:
        template = rank % job.size
        program, links = recorded[template]
        moved = (
            _moved(link, template, rank, _regular_group(rank, *shapes[link.group.ranks]))
            for link in links
        )
        return Rank(programs[program], tuple(moved))

    links = [link for rank in recorded.values() for link in rank.links]
    spans = {members: _spans_job(members, job.size) for members in shapes}
    changes = {
        "groups that span the job take all its ranks": any(spans.values()),
        "smaller groups keep their size": not all(spans.values()),
        "messages go to the neighbours in the new ring": any(
            partner != NO_PARTNER and spans[group.ranks] for group, partner in links
        ),
        "all-gathers beside reduce-scatters keep their total size": any(
            new is not old for old, new in programs.items()
        ),
    }
    note = (
        f"Scaled from {job.size:,} to {size:,} ranks: rank r runs the program of rank r mod "
        f"{job.size:,}, and computes and brings as much as that did (weak scaling)"
    )
    note += "".join(f"; {change}" for change, happened in changes.items() if happened)
    return Job(size, {rank: made(rank) for rank in range(size)}, (*job.notes, f"{note}."))

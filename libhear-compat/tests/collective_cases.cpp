// The collectives that do not reduce, in their blocking, nonblocking and persistent forms.
#include <algorithm>
#include <functional>
#include <vector>

#include "collective_forms.hpp"
#include "payload.hpp"

using namespace harness;

namespace {

// The long blocks are chopped. Only the blocking form takes those, as all forms share that code.
void for_each_form(const std::function<void(Form, int)>& test) {
  test(Form::blocking, 270'000);
  for (const Form form : {Form::blocking, Form::nonblocking, Form::persistent}) test(form, 500);
}

Bytes block(int from, int to, int bytes) {
  return payload(bytes, 16 * from + to);
}

// A block for each peer, with `gap` blank bytes after it.
struct Row {
  Row(int peers, int gap, const std::function<Bytes(int)>& block_for) {
    for (int peer = 0; peer < peers; ++peer) {
      const Bytes one = block_for(peer);
      counts.push_back(static_cast<int>(one.size()));
      offsets.push_back(static_cast<int>(data.size()));
      data += one + blank(gap);
    }
  }

  // Blank, but for this peer's block.
  Bytes only(int peer) const {
    return blank(data.size())
        .replace(offsets[peer], counts[peer], data, offsets[peer], counts[peer]);
  }

  Bytes data;
  std::vector<int> counts;
  std::vector<int> offsets;
};

// The same both ways, and zero for some.
int varied(int bytes, int one, int other) {
  return (one + other + 1) % 3 * bytes;
}

// What the standard ignores is null here.
void gather_and_scatter(Form form, int bytes, bool is_varied, bool in_place, int root) {
  const int rank = rank_in();
  const Row all(size_of(), is_varied ? 3 : 0, [&](int peer) {
    return block(peer, root, is_varied ? varied(bytes, peer, 0) : bytes);
  });
  const int count = all.counts[rank];
  const bool is_root = rank == root;
  const bool stays = is_root && in_place;
  Bytes own = block(rank, root, count);
  Bytes row = stays ? all.only(rank) : blank(all.data.size());
  void* part = stays ? MPI_IN_PLACE : own.data();
  MPI_Datatype part_type = stays ? MPI_DATATYPE_NULL : MPI_BYTE;
  void* whole = is_root ? row.data() : nullptr;
  MPI_Datatype whole_type = is_root ? MPI_BYTE : MPI_DATATYPE_NULL;
  const int* counts = is_root ? all.counts.data() : nullptr;
  const int* offsets = is_root ? all.offsets.data() : nullptr;
  if (is_varied) {
    RUN(Gatherv, Igatherv, part, count, part_type, whole, counts, offsets, whole_type, root,
        MPI_COMM_WORLD);
  } else {
    RUN(Gather, Igather, part, count, part_type, whole, bytes, whole_type, root, MPI_COMM_WORLD);
  }
  if (is_root) CHECK(row == all.data);
  std::ranges::fill(own, kBlank);
  if (is_varied) {
    RUN(Scatterv, Iscatterv, whole, counts, offsets, whole_type, part, count, part_type, root,
        MPI_COMM_WORLD);
  } else {
    RUN(Scatter, Iscatter, whole, bytes, whole_type, part, count, part_type, root, MPI_COMM_WORLD);
  }
  CHECK(own == (stays ? blank(count) : block(rank, root, count)));
}

void all_to_all(Form form, int bytes, char kind, bool in_place, MPI_Comm comm, int peers) {
  const int rank = rank_in(comm);
  const auto length = [&](int peer) { return kind == ' ' ? bytes : varied(bytes, rank, peer); };
  const int gap = kind == ' ' ? 0 : 3;
  const Row out(peers, gap, [&](int peer) { return block(rank, peer, length(peer)); });
  const Row expected(peers, gap, [&](int peer) { return block(peer, rank, length(peer)); });
  const std::vector<MPI_Datatype> types(peers, MPI_BYTE);
  Bytes in = in_place ? out.data : blank(out.data.size());
  const void* sent = in_place ? MPI_IN_PLACE : out.data.data();
  MPI_Datatype type = in_place ? MPI_DATATYPE_NULL : MPI_BYTE;
  const int* counts = in_place ? nullptr : out.counts.data();
  const int* offsets = in_place ? nullptr : out.offsets.data();
  if (kind == ' ') RUN(Alltoall, Ialltoall, sent, bytes, type, in.data(), bytes, MPI_BYTE, comm);
  if (kind == 'v')
    RUN(Alltoallv, Ialltoallv, sent, counts, offsets, type, in.data(), out.counts.data(),
        out.offsets.data(), MPI_BYTE, comm);
  if (kind == 'w')
    RUN(Alltoallw, Ialltoallw, sent, counts, offsets, in_place ? nullptr : types.data(), in.data(),
        out.counts.data(), out.offsets.data(), types.data(), comm);
  CHECK(in == expected.data);
}

// Block i comes from `sources[i]`, where it was block `slots[i]`.
void among_neighbours(MPI_Comm comm, int targets, const std::vector<int>& sources,
                      const std::vector<int>& slots) {
  for_each_form([&](Form form, int bytes) {
    const auto row_of = [&](int gap, bool same) {
      return Row(static_cast<int>(sources.size()), gap, [&](int i) {
        return sources[i] == MPI_PROC_NULL ? blank(bytes)
                                           : block(sources[i], same ? 0 : slots[i], bytes);
      });
    };
    const Row out(targets, 0, [&](int i) { return block(rank_in(comm), i, bytes); });
    const char* sent = out.data.data();
    const Row spaced = row_of(3, false);
    const std::vector<MPI_Aint> from(out.offsets.begin(), out.offsets.end());
    const std::vector<MPI_Aint> to(spaced.offsets.begin(), spaced.offsets.end());
    const std::vector<MPI_Datatype> types(targets + sources.size(), MPI_BYTE);
    Bytes in = blank(spaced.data.size());
    const auto holds = [&](const Row& row) {
      const bool right = in == row.data + blank(in.size() - row.data.size());
      std::ranges::fill(in, kBlank);
      return right;
    };
    RUN(Neighbor_allgather, Ineighbor_allgather, sent, bytes, MPI_BYTE, in.data(), bytes, MPI_BYTE,
        comm);
    CHECK(holds(row_of(0, true)));
    RUN(Neighbor_allgatherv, Ineighbor_allgatherv, sent, bytes, MPI_BYTE, in.data(),
        spaced.counts.data(), spaced.offsets.data(), MPI_BYTE, comm);
    CHECK(holds(row_of(3, true)));
    RUN(Neighbor_alltoall, Ineighbor_alltoall, sent, bytes, MPI_BYTE, in.data(), bytes, MPI_BYTE,
        comm);
    CHECK(holds(row_of(0, false)));
    RUN(Neighbor_alltoallv, Ineighbor_alltoallv, sent, out.counts.data(), out.offsets.data(),
        MPI_BYTE, in.data(), spaced.counts.data(), spaced.offsets.data(), MPI_BYTE, comm);
    CHECK(holds(spaced));
    RUN(Neighbor_alltoallw, Ineighbor_alltoallw, sent, out.counts.data(), from.data(), types.data(),
        in.data(), spaced.counts.data(), to.data(), types.data(), comm);
    CHECK(holds(spaced));
  });
  MPI_Comm_free(&comm);
}

}  // namespace

// The root's data is contiguous, and the others' has a gap after every third byte.
CASE(broadcasts) {
  MPI_Datatype three = MPI_DATATYPE_NULL;
  MPI_Datatype spaced = MPI_DATATYPE_NULL;
  MPI_Type_contiguous(3, MPI_BYTE, &three);
  MPI_Type_create_resized(three, 0, 4, &spaced);
  MPI_Type_commit(&spaced);
  for_each_form([&](Form form, int bytes) {
    const int root = size_of() - 1;
    const int count = bytes / 3;
    const Bytes sent = payload(bytes, 1);
    Bytes data = rank_in() == 0 ? sent : blank(bytes);
    RUN(Bcast, Ibcast, data.data(), bytes, MPI_BYTE, 0, MPI_COMM_WORLD);
    CHECK(data == sent);
    if (rank_in() == root) {
      RUN(Bcast, Ibcast, data.data(), 3 * count, MPI_BYTE, root, MPI_COMM_WORLD);
      return;
    }
    const Row expected(count, 1, [&](std::size_t i) { return sent.substr(3 * i, 3); });
    data = blank(expected.data.size());
    RUN(Bcast, Ibcast, data.data(), count, spaced, root, MPI_COMM_WORLD);
    CHECK(data == expected.data);
  });
  MPI_Type_free(&spaced);
  MPI_Type_free(&three);
}

// Several pieces, which the root packs and a rank inside the tree unpacks.
CASE(long_nonblocking_broadcasts) {
  constexpr int kBytes = 1'000'000;
  const Bytes sent = payload(kBytes, 1) + payload(kBytes, 2) + payload(kBytes, 3) + payload(9, 4);
  const int bytes = static_cast<int>(sent.size());
  MPI_Datatype swapped = MPI_DATATYPE_NULL;
  const int lengths[] = {bytes - 5, 5};
  const int starts[] = {5, 0};
  MPI_Type_indexed(2, lengths, starts, MPI_BYTE, &swapped);
  MPI_Type_commit(&swapped);
  const bool swaps = rank_in() % 2 == 1;
  const Bytes expected = swaps ? sent.substr(bytes - 5) + sent.substr(0, bytes - 5) : sent;
  for (const Form form : {Form::nonblocking, Form::persistent}) {
    const int root = form == Form::nonblocking ? 0 : 1;
    Bytes data = rank_in() == root ? expected : blank(bytes);
    RUN(Bcast, Ibcast, data.data(), swaps ? 1 : bytes, swaps ? swapped : MPI_BYTE, root,
        MPI_COMM_WORLD);
    CHECK(data == expected);
  }
  MPI_Type_free(&swapped);
}

// Either side of where a block leaves the tree, from every root.
CASE(gathers_and_scatters_in_trees) {
  for (int root = 0; root < size_of(); ++root) {
    const Form form = kForms[root % 3];
    for (const int bytes : {0, 1, 1024, 1025})
      gather_and_scatter(form, bytes, false, bytes % 2 == root % 2, root);
  }
}

CASE(gathers_and_scatters) {
  for_each_form([](Form form, int bytes) {
    for (const bool is_varied : {false, true}) {
      for (const bool in_place : {false, true})
        gather_and_scatter(form, bytes, is_varied, in_place, size_of() / 2);
    }
  });
}

CASE(all_to_alls) {
  for_each_form([](Form form, int bytes) {
    for (const char kind : {' ', 'v', 'w'}) {
      for (const bool in_place : {false, true})
        all_to_all(form, bytes, kind, in_place, MPI_COMM_WORLD, size_of());
    }
  });
}

CASE(collectives_between_groups) {
  MPI_Comm local = MPI_COMM_NULL;
  MPI_Comm inter = MPI_COMM_NULL;
  const int side = rank_in() % 2;
  int remote = 0;
  MPI_Comm_split(MPI_COMM_WORLD, side, 0, &local);
  MPI_Intercomm_create(local, 0, MPI_COMM_WORLD, 1 - side, 0, &inter);
  MPI_Comm_remote_size(inter, &remote);
  const int root = side == 1 ? 0 : rank_in() == 0 ? MPI_ROOT : MPI_PROC_NULL;
  for_each_form([&](Form form, int bytes) {
    Bytes data = root == MPI_ROOT ? payload(bytes, 1) : blank(bytes);
    RUN(Bcast, Ibcast, data.data(), bytes, MPI_BYTE, root, inter);
    CHECK(data == (root == MPI_PROC_NULL ? blank(bytes) : payload(bytes, 1)));
    const Row all(remote, 0, [&](int peer) { return block(peer, 0, bytes); });
    Bytes row = blank(all.data.size());
    data = block(rank_in(inter), 0, bytes);
    RUN(Gather, Igather, data.data(), bytes, MPI_BYTE, row.data(), bytes, MPI_BYTE, root, inter);
    CHECK(row == (root == MPI_ROOT ? all.data : blank(row.size())));
    data = blank(bytes);
    RUN(Scatter, Iscatter, row.data(), bytes, MPI_BYTE, data.data(), bytes, MPI_BYTE, root, inter);
    CHECK(data == (side == 1 ? block(rank_in(inter), 0, bytes) : blank(bytes)));
    all_to_all(form, bytes, 'v', false, inter, remote);
  });
  MPI_Comm_free(&inter);
  MPI_Comm_free(&local);
}

// Along a periodic axis of one or two ranks, both neighbours are the same rank.
CASE(neighbourhoods) {
  const int rank = rank_in();
  const int sizes[] = {size_of(), 1, 1};
  const int periodic[] = {1, 1, 0};
  MPI_Comm comm = MPI_COMM_NULL;
  MPI_Cart_create(MPI_COMM_WORLD, 3, sizes, periodic, 0, &comm);
  among_neighbours(comm, 6,
                   {previous_rank(), next_rank(), rank, rank, MPI_PROC_NULL, MPI_PROC_NULL},
                   {1, 0, 3, 2, 5, 4});

  // A one-way ring with every edge twice.
  const std::vector<int> sources(2, previous_rank());
  const std::vector<int> targets(2, next_rank());
  const int weights[] = {1, 1};
  MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, 2, sources.data(), weights, 2, targets.data(),
                                 weights, MPI_INFO_NULL, 0, &comm);
  among_neighbours(comm, 2, sources, {0, 1});
}

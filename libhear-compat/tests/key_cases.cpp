// Whether any two communicators share a key, judged only by what the spy behind the shim sees.
//
// On each new communicator every rank adds up the same zeros. What it hands the library is then its
// pad, and two pads are equal only under one key. An intercommunicator has no pads, but the
// communicator that is merged from it would share its key with any other that it shared its own.
#include <algorithm>
#include <cstdio>
#include <numeric>
#include <random>
#include <set>
#include <vector>

#include "harness.hpp"

using namespace harness;

namespace {

using List = std::vector<int>;  // of ranks in MPI_COMM_WORLD

int place_in(const List& list) {
  const auto found = std::ranges::find(list, rank_in());
  return found != list.end() ? static_cast<int>(found - list.begin()) : MPI_UNDEFINED;
}

bool is_member(const List& list) {
  return place_in(list) != MPI_UNDEFINED;
}

// The ranks of `list`, as a group of a communicator whose ranks are the world's.
class Group {
 public:
  Group(const List& list, MPI_Comm within) {
    MPI_Group all = MPI_GROUP_NULL;
    MPI_Comm_group(within, &all);
    MPI_Group_incl(all, static_cast<int>(list.size()), list.data(), &handle);
    MPI_Group_free(&all);
  }
  ~Group() { MPI_Group_free(&handle); }
  Group(const Group&) = delete;
  Group& operator=(const Group&) = delete;

  MPI_Group handle = MPI_GROUP_NULL;
};

class KeyLog {
 public:
  // Notes the communicator's key, and returns the communicator.
  MPI_Comm note(MPI_Comm comm) {
    if (comm == MPI_COMM_NULL) return comm;
    int is_inter = 0;
    MPI_Comm_test_inter(comm, &is_inter);
    if (rank_in(comm) == 0) communicators_ += is_inter != 0 ? 0.5 : 1;
    if (is_inter != 0) {
      note_new([&](MPI_Comm* child) { MPI_Intercomm_merge(comm, 0, child); });
    } else if (size_of(comm) > 1) {
      std::vector<std::string> handed_over;
      List zeros(kKeptBytes / sizeof(int));
      const auto record = preloaded<void(std::vector<std::string>*)>("spy_record");
      record(&handed_over);
      MPI_Allreduce(MPI_IN_PLACE, zeros.data(), static_cast<int>(zeros.size()), MPI_INT, MPI_SUM,
                    comm);
      record(nullptr);
      if (CHECK(handed_over.size() == 1)) ciphertexts_ += handed_over[0].substr(0, kKeptBytes);
    }
    return comm;
  }

  template <typename Construct>
  void note_new(const Construct& construct) {
    MPI_Comm comm = MPI_COMM_NULL;
    construct(&comm);
    if (note(comm) != MPI_COMM_NULL) MPI_Comm_free(&comm);
  }

  // Collective.
  void check_all_differ() {
    std::set<std::string> seen;
    int repeats = 0;
    for (int rank = 0; rank < size_of(); ++rank) {
      std::string theirs = ciphertexts_;
      int bytes = static_cast<int>(theirs.size());
      MPI_Bcast(&bytes, 1, MPI_INT, rank, MPI_COMM_WORLD);
      theirs.resize(bytes);
      MPI_Bcast(theirs.data(), bytes, MPI_CHAR, rank, MPI_COMM_WORLD);
      for (int at = 0; at < bytes; at += kKeptBytes)
        repeats += seen.insert(theirs.substr(at, kKeptBytes)).second ? 0 : 1;
    }
    check(repeats == 0, std::to_string(repeats) + " pads were used twice");
    MPI_Allreduce(MPI_IN_PLACE, &communicators_, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    if (rank_in() == 0) std::fprintf(stderr, "%.0f communicators\n", communicators_);
  }

 private:
  static constexpr int kKeptBytes = 24;

  std::string ciphertexts_;
  double communicators_ = 0;
};

// Only the members of `comm` call these.
void note_children(KeyLog& keys, MPI_Comm comm) {
  const auto and_wait = [](const auto& start) {
    return [start](MPI_Comm* child) {
      MPI_Request request = MPI_REQUEST_NULL;
      start(child, &request);
      MPI_Wait(&request, MPI_STATUS_IGNORE);
    };
  };
  keys.note_new([&](MPI_Comm* child) { MPI_Comm_dup(comm, child); });
  keys.note_new([&](MPI_Comm* child) { MPI_Comm_dup_with_info(comm, MPI_INFO_NULL, child); });
  keys.note_new(and_wait(
      [&](MPI_Comm* child, MPI_Request* request) { MPI_Comm_idup(comm, child, request); }));
#if HEAR_HAS_MPI_Comm_idup_with_info
  keys.note_new(and_wait([&](MPI_Comm* child, MPI_Request* request) {
    MPI_Comm_idup_with_info(comm, MPI_INFO_NULL, child, request);
  }));
#endif
}

void note_topologies(KeyLog& keys, MPI_Comm comm) {
  const int size = size_of(comm);
  const int axes[] = {size, 1};
  const int first_only[] = {1, 0};
  MPI_Comm grid = MPI_COMM_NULL;
  MPI_Cart_create(comm, 2, axes, first_only, 0, &grid);
  keys.note(grid);
  keys.note_new([&](MPI_Comm* child) { MPI_Cart_sub(grid, first_only, child); });
  MPI_Comm_free(&grid);
  const List none(size);
  keys.note_new(
      [&](MPI_Comm* child) { MPI_Graph_create(comm, size, none.data(), none.data(), 0, child); });
  keys.note_new([&](MPI_Comm* child) {
    MPI_Dist_graph_create(comm, 0, axes, axes, axes, axes, MPI_INFO_NULL, 0, child);
  });
  keys.note_new([&](MPI_Comm* child) {
    MPI_Dist_graph_create_adjacent(comm, 0, axes, axes, 0, axes, axes, MPI_INFO_NULL, 0, child);
  });
  keys.note_new([&](MPI_Comm* child) {
    MPI_Comm_split_type(comm, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, child);
  });
#if HEAR_HAS_MPIX_Stream_comm_create
  MPIX_Stream stream = MPIX_STREAM_NULL;
  keys.note_new([&](MPI_Comm* child) { MPIX_Stream_comm_create(comm, stream, child); });
  keys.note_new(
      [&](MPI_Comm* child) { MPIX_Stream_comm_create_multiplex(comm, 1, &stream, child); });
#endif
}

// The list is cut into two groups before its element `cut`. Only its members call this.
void note_intercommunicators(KeyLog& keys, MPI_Comm comm, const List& list, int cut) {
  const int side = place_in(list) < cut ? 0 : 1;
  MPI_Comm local = MPI_COMM_NULL;
  MPI_Comm inter = MPI_COMM_NULL;
  MPI_Comm_split(comm, side, 0, &local);
  MPI_Intercomm_create(keys.note(local), 0, comm, side == 0 ? cut : 0, 0, &inter);
  note_children(keys, keys.note(inter));
  keys.note_new([&](MPI_Comm* child) { MPI_Intercomm_merge(inter, side, child); });
  keys.note_new([&](MPI_Comm* child) { MPI_Comm_split(inter, 0, 0, child); });
  MPI_Comm_free(&inter);
  MPI_Comm_free(&local);
}

#if HEAR_HAS_MPI_Comm_create_from_group
void note_from_groups(KeyLog& keys, MPI_Comm all, const List& list, int cut) {
  const Group whole(list, all);
  const Group sides[] = {{List(list.begin(), list.begin() + cut), all},
                         {List(list.begin() + cut, list.end()), all}};
  const int side = place_in(list) < cut ? 0 : 1;
  keys.note_new([&](MPI_Comm* child) {
    MPI_Comm_create_from_group(whole.handle, "same", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, child);
  });
  keys.note_new([&](MPI_Comm* child) {
    MPI_Intercomm_create_from_groups(sides[side].handle, 0, sides[1 - side].handle, 0, "same",
                                     MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, child);
  });
}
#endif

// A seeded order of the ranks, then each of its prefixes, and now and then one of them again.
std::vector<List> related_lists(int orders) {
  std::mt19937 random(1);
  std::vector<List> lists;
  List order(size_of());
  std::iota(order.begin(), order.end(), 0);
  for (int round = 0; round < orders; ++round) {
    std::ranges::shuffle(order, random);
    for (int length = 1; length <= size_of(); ++length) {
      lists.emplace_back(order.begin(), order.begin() + length);
      if (random() % 4 == 0) lists.push_back(List(lists.back()));
    }
  }
  return lists;
}

}  // namespace

// Needs at least three ranks. ORDERS sets the length of the run.
CASE(distinct_keys) {
  KeyLog keys;
  MPI_Comm world = MPI_COMM_WORLD;
  int round = 0;
  for (const List& list : related_lists(static_cast<int>(parameter("ORDERS", 30)))) {
    const Group group(list, world);
    const int color = is_member(list) ? 0 : MPI_UNDEFINED;
    keys.note_new([&](MPI_Comm* child) { MPI_Comm_create(world, group.handle, child); });
    keys.note_new([&](MPI_Comm* child) { MPI_Comm_split(world, color, place_in(list), child); });
    ++round;
    if (!is_member(list)) continue;
    keys.note_new([&](MPI_Comm* child) { MPI_Comm_create_group(world, group.handle, 1, child); });
    MPI_Comm comm = MPI_COMM_NULL;
    MPI_Comm_create_group(world, group.handle, 0, &comm);
    note_children(keys, keys.note(comm));
    note_topologies(keys, comm);
    if (const int size = size_of(comm); size > 1) {
      const int cut = 1 + round % (size - 1);
      note_intercommunicators(keys, comm, list, cut);
#if HEAR_HAS_MPI_Comm_create_from_group
      note_from_groups(keys, world, list, cut);
#endif
    }
    MPI_Comm_free(&comm);
  }
  keys.check_all_differ();
}

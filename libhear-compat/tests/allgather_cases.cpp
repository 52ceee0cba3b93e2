// The all-gather algorithms on a real library. Most cases run each algorithm that HEAR_TRUST
// allows.

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <numeric>
#include <string>
#include <utility>
#include <vector>

#include "harness.hpp"
#include "preloads/tap.hpp"

using namespace harness;

namespace {

using Word = std::uint32_t;
constexpr Word kUntouched = 0xA5A5A5A5;

bool trusts_nodes() {
  const char* trust = std::getenv("HEAR_TRUST");
  return trust != nullptr && std::string(trust) == "node";
}

bool use(const std::string& algorithm) {
  return preloaded<bool(const char*)>("hear_shim_set_allgather")(algorithm.c_str());
}

void for_each_algorithm(const std::function<void(const std::string&)>& body) {
  for (const std::string name :
       {"naive", "o-ring", "o-rd", "o-rd2", "c-ring", "c-rd", "hs1", "hs2", "auto"}) {
    const bool allowed = trusts_nodes() || name == "naive" || name == "auto";
    if (check(use(name) == allowed, name + " is allowed or refused") && allowed) body(name);
  }
}

// Each rank's node, as its lowest rank.
std::vector<int> node_map() {
  MPI_Comm node = MPI_COMM_NULL;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
  int leader = rank_in();
  MPI_Bcast(&leader, 1, MPI_INT, 0, node);
  MPI_Comm_free(&node);
  std::vector<int> leaders(size_of());
  MPI_Allgather(&leader, 1, MPI_INT, leaders.data(), 1, MPI_INT, MPI_COMM_WORLD);
  return leaders;
}

class Tapping {
 public:
  explicit Tapping(Tap tap) : tap_(std::move(tap)) { install(&tap_); }
  ~Tapping() { install(nullptr); }

 private:
  static void install(Tap* tap) { preloaded<void(Tap*)>("tap_install")(tap); }
  Tap tap_;
};

// An Allgatherv whose blocks lie in reverse order, with a gap after each. A scattered element is
// three words with gaps between them, so that pieces cut through elements.
class Gathering {
 public:
  explicit Gathering(std::vector<int> counts, bool scattered = false,
                     MPI_Comm comm = MPI_COMM_WORLD)
      : counts_(std::move(counts)),
        starts_(counts_.size()),
        comm_(comm),
        rank_(rank_in(comm)),
        words_(scattered ? 3 : 1),
        extent_(scattered ? 5 : 1) {
    int end = 0;
    for (std::size_t owner = counts_.size(); owner-- > 0; end += counts_[owner] + 1)
      starts_[owner] = end;
    received_.assign(extent_ * end, kUntouched);
    for (std::size_t i = 0; i < words_ * counts_[rank_]; ++i) own_.push_back(word(rank_, i));
  }

  static Word word(int owner, std::size_t index) {
    return static_cast<Word>((index + 1) * 2654435761U) + 40503U * owner;
  }

  // Blocks, unless there is a `request` to fill.
  int run(MPI_Request* request = nullptr) {
    MPI_Datatype type = MPI_DATATYPE_NULL;
    MPI_Type_vector(static_cast<int>(words_), 1, 2, MPI_UINT32_T, &type);
    MPI_Type_commit(&type);
    MPI_Datatype element = words_ > 1 ? type : MPI_UINT32_T;
    const int count = static_cast<int>(own_.size());
    const int error = request != nullptr
                          ? MPI_Iallgatherv(own_.data(), count, MPI_UINT32_T, received_.data(),
                                            counts_.data(), starts_.data(), element, comm_, request)
                          : MPI_Allgatherv(own_.data(), count, MPI_UINT32_T, received_.data(),
                                           counts_.data(), starts_.data(), element, comm_);
    MPI_Type_free(&type);
    return error;
  }

  bool is_right() const { return holds(false); }
  bool is_wiped() const { return holds(true); }

 private:
  bool holds(bool zeros_for_others) const {
    std::vector<Word> expected(received_.size(), kUntouched);
    for (int owner = 0; owner < std::ssize(counts_); ++owner) {
      for (std::size_t i = 0; i < words_ * counts_[owner]; ++i) {
        expected[(starts_[owner] + i / words_) * extent_ + i % words_ * 2] =
            zeros_for_others && owner != rank_ ? 0 : word(owner, i);
      }
    }
    return received_ == expected;
  }

  std::vector<int> counts_;
  std::vector<int> starts_;
  MPI_Comm comm_;
  int rank_;
  std::size_t words_;
  std::size_t extent_;
  std::vector<Word> own_;
  std::vector<Word> received_;
};

std::vector<int> alike(int count, MPI_Comm comm = MPI_COMM_WORLD) {
  std::vector<int> counts(size_of(comm), count);
  return counts;
}

// One rank's block is `large`, and every third of the others is empty.
std::vector<int> uneven(int large, int whose) {
  std::vector<int> counts(size_of());
  for (int rank = 0; rank < size_of(); ++rank) counts[rank] = rank % 3 * (rank + 4);
  counts[whose] = large;
  return counts;
}

bool gathers_in_place(int count) {
  std::vector<Word> expected(static_cast<std::size_t>(count) * size_of());
  std::iota(expected.begin(), expected.end(), count);
  std::vector<Word> all(expected.size());
  const std::size_t own = static_cast<std::size_t>(count) * rank_in();
  std::copy_n(&expected[own], count, &all[own]);
  MPI_Allgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, all.data(), count, MPI_UINT32_T,
                MPI_COMM_WORLD);
  return all == expected;
}

int windows_mapped() {
  std::ifstream maps("/proc/self/maps");
  int count = 0;
  for (std::string line; std::getline(maps, line);)
    count += line.find("/hear-") != std::string::npos && line.ends_with("(deleted)") ? 1 : 0;
  return count;
}

}  // namespace

CASE(allgather_results) {
  const std::vector<int> nodes = node_map();
  int found = 0;
  for (int rank = 0; rank < size_of(); ++rank) found += nodes[rank] == rank ? 1 : 0;
  CHECK(found == parameter("NODES", 1));
  for_each_algorithm([](const std::string& name) {
    for (const int count : {1, 700, 5000}) check(gathers_in_place(count), name + ", in place");
    std::vector<int> lone = alike(0);
    lone.back() = 3;
    for (Gathering& one : std::vector{Gathering(alike(0)), Gathering(lone),
                                      Gathering(uneven(20000, 0)), Gathering(uneven(9, 0), true),
                                      Gathering(uneven(100003, size_of() - 1), true)}) {
      check(one.run() == MPI_SUCCESS && one.is_right(), name + ", blocking");
    }
    // Two are pending during a blocking one.
    Gathering first(uneven(33, 0), true);
    Gathering second(alike(1000));
    MPI_Request requests[2];
    first.run(&requests[0]);
    second.run(&requests[1]);
    check(gathers_in_place(17), name + ", between nonblocking calls");
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    check(first.is_right() && second.is_right(), name + ", nonblocking");
  });
}

// The communicator has the first node's ranks and one rank of another node, in reverse order. So
// there is one channel, which serves all the ranks.
CASE(allgather_lopsided) {
  const std::vector<int> nodes = node_map();
  const int outsider = *std::ranges::max_element(nodes);
  const bool is_member = nodes[rank_in()] == 0 || rank_in() == outsider;
  MPI_Comm comm = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, is_member ? 0 : MPI_UNDEFINED, -rank_in(), &comm);
  for_each_algorithm([&](const std::string& name) {
    if (!is_member) return;
    Gathering one(alike(11, comm), true, comm);
    check(one.run() == MPI_SUCCESS && one.is_right(), name);
#if HEAR_HAS_MPI_Allgather_init
    int own = 0;
    std::vector<int> all(size_of(comm));
    std::vector<int> expected(all.size());
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Allgather_init(&own, 1, MPI_INT, all.data(), 1, MPI_INT, comm, MPI_INFO_NULL, &request);
    for (const int first : {100, 200}) {
      own = first + rank_in(comm);
      std::iota(expected.begin(), expected.end(), first);
      MPI_Start(&request);
      MPI_Wait(&request, MPI_STATUS_IGNORE);
      check(all == expected, name + ", persistent");
    }
    MPI_Request_free(&request);
#endif
  });
  if (is_member) MPI_Comm_free(&comm);
}

// Plaintext found inside a node is the control.
CASE(allgather_secrecy) {
  const std::vector<int> nodes = node_map();
  for_each_algorithm([&](const std::string& name) {
    int seen[3] = {};  // plaintext where it may be, and where not; bytes that had to be sealed
    {
      const Tapping tapping({.sending = [&](int to, std::string_view message) {
        const bool trusted = trusts_nodes() && nodes[to] == nodes[rank_in()];
        if (!trusted) seen[2] += static_cast<int>(message.size());
        for (int owner = 0; owner < size_of(); ++owner) {
          const Word marker[] = {Gathering::word(owner, 0), Gathering::word(owner, 1),
                                 Gathering::word(owner, 2)};
          if (message.find({reinterpret_cast<const char*>(marker), sizeof(marker)}) != message.npos)
            ++seen[trusted ? 0 : 1];
        }
        return message.size();
      }});
      for (const int count : {3, 3000}) {
        Gathering one(alike(count));
        check(one.run() == MPI_SUCCESS && one.is_right(), name);
      }
    }
    MPI_Allreduce(MPI_IN_PLACE, seen, 3, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    check(seen[1] == 0, name + " sent plaintext to a rank that may not see it");
    if (!trusts_nodes() || parameter("NODES", 1) > 1)
      check(seen[2] > 12000 * size_of(), name + " went past the tap");
    if (name.starts_with("o-") || name.starts_with("c-")) check(seen[0] > 0, name + ", control");
  });
}

// Rank 0 is the way into its node in every algorithm. What first reaches it from outside is
// altered, or replaced by the same message of the call before, or cut short.
CASE(allgather_tampering) {
  const std::vector<int> nodes = node_map();
  const int rank = rank_in();
  const auto is_foreign = [&](int other) {
    return other != 0 && (!trusts_nodes() || nodes[other] != 0);
  };
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  for_each_algorithm([&](const std::string& name) {
    const auto attempt = [&](const std::string& what, int count, Tap tap) {
      const Tapping tapping(std::move(tap));
      Gathering one(alike(count), count < 100);
      const int error = error_class(one.run());
      check(error == MPI_SUCCESS ? one.is_right() : error == MPI_ERR_OTHER && one.is_wiped(),
            name + ", " + what + ": right, or else an error and zeros");
      return error != MPI_SUCCESS;
    };
    std::string earlier;
    bool done = false;
    const auto on_first = [&](const std::function<void(std::span<char>)>& act) {
      done = false;
      return Tap{.received = [&, act](int from, std::span<char> message) {
        if (rank == 0 && is_foreign(from) && !std::exchange(done, true)) act(message);
      }};
    };
    const bool shared = name == "o-ring" || name.starts_with("c-") || name.starts_with("hs");
    const bool must_fail = rank == 0 || (shared && nodes[rank] == 0);
    for (const int count : {5, 300000 / size_of()}) {
      const bool failed =
          attempt("altered", count, on_first([](std::span<char> message) { message[17] ^= 1; }));
      check(failed || !must_fail, name + " missed an altered piece");
    }
    check(!attempt("untouched", 5, on_first([&](std::span<char> message) {
                     earlier.assign(message.begin(), message.end());
                   })),
          name + " did not recover");
    bool failed = attempt("replayed", 5, on_first([&](std::span<char> message) {
                            std::ranges::copy(earlier, message.begin());
                          }));
    check(failed || !must_fail, name + " missed a replayed piece");
    failed = attempt("cut short", 5, {.sending = [&](int to, std::string_view message) {
                       return message.size() - (to == 0 && is_foreign(rank) ? 1 : 0);
                     }});
    check(failed || !must_fail, name + " missed a short piece");
  });
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_ARE_FATAL);
}

// The messages that rank 0 sends under HEAR_ALLGATHER as it is set.
CASE(allgather_setting) {
  CHECK(gathers_in_place(1));
  int sent = 0;
  const Tapping tapping({.sending = [&](int, std::string_view message) {
    ++sent;
    return message.size();
  }});
  CHECK(gathers_in_place(8));
  if (rank_in() == 0) CHECK(sent == parameter("ROUNDS", -1));
}

// Rank 0 frees a communicator before it lets the others go on to free theirs. They free it with a
// call still pending. The last one is left to MPI_Finalize.
CASE(allgather_windows_are_freed_alone) {
  CHECK(use("hs2"));
  CHECK(gathers_in_place(1));
  MPI_Barrier(MPI_COMM_WORLD);
  const int before = windows_mapped();
  MPI_Comm comm = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, 0, -rank_in(), &comm);
  Gathering one(alike(10, comm), false, comm);
  CHECK(one.run() == MPI_SUCCESS && one.is_right());
  CHECK(windows_mapped() == before + 1);
  int token = 0;
  if (rank_in() == 0) MPI_Comm_free(&comm);
  MPI_Bcast(&token, 1, MPI_INT, 0, MPI_COMM_WORLD);
  if (rank_in() != 0) MPI_Comm_free(&comm);
  CHECK(windows_mapped() == before);

  for (const bool freed : {true, false}) {
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    Gathering pending(alike(10), false, comm);
    MPI_Request request = MPI_REQUEST_NULL;
    pending.run(&request);
    if (freed) MPI_Comm_free(&comm);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(pending.is_right());
  }
  CHECK(use("auto"));
}

// Only rank 0's node lacks room for the shared-memory window.
CASE(allgather_without_room_for_a_window) {
  MPI_Comm comm = MPI_COMM_NULL;
  MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  const Tapping tapping({.shared_memory_is_full = rank_in() == 0});
  const int before = windows_mapped();
  Gathering one(alike(5000), false, comm);
  CHECK(one.run() == MPI_SUCCESS && one.is_right());
  CHECK(windows_mapped() <= before);
  MPI_Comm_free(&comm);
}

CASE(allgather_memory) {
  constexpr int kBlockBytes = 32 << 20;
  std::vector<char> all(static_cast<std::size_t>(kBlockBytes) * size_of());
  const long before = peak_resident_bytes();
  char fill = 0;
  for_each_algorithm([&](const std::string& name) {
    ++fill;
    all[static_cast<std::size_t>(kBlockBytes) * (rank_in() + 1) - 1] = static_cast<char>(-fill);
    MPI_Allgather(MPI_IN_PLACE, 0, MPI_BYTE, all.data(), kBlockBytes, MPI_BYTE, MPI_COMM_WORLD);
    check(all[kBlockBytes - 1] == static_cast<char>(-fill) && all.back() == all[kBlockBytes - 1],
          name);
  });
  CHECK(peak_resident_bytes() - before < 3L * kBlockBytes / 4);
}

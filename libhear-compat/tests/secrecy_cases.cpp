// What the spy behind the shim sees when every rank reduces zeros: nothing but pads and key
// streams.
#include <cstring>
#include <set>

#include "trial.hpp"

using namespace harness;

namespace {

constexpr int kWindowBytes = 16;

// Zeros, as elements of an integer type under the operation.
Operand zeros(const char* name) {
  Operand made = operand(name);
  made.fill = [bytes = made.extent](std::uint64_t, void* out) { std::memset(out, 0, bytes); };
  return made;
}

class Observer {
 public:
  // Keeps a window of each payload, past the header of a sealed message.
  void watch(Trial& trial) {
    const auto record = preloaded<void(std::vector<std::string>*)>("spy_record");
    std::vector<std::string> payloads;
    record(&payloads);
    trial.start();
    trial.finish();
    record(nullptr);
    CHECK(!payloads.empty());
    for (const std::string& payload : payloads) {
      if (CHECK(payload.size() >= 8 + kWindowBytes)) windows_ += payload.substr(8, kWindowBytes);
    }
  }

  void watch_all_forms(MPI_Comm comm, int side = 0) {
    for (const char* name : {"MPI_INT MPI_SUM", "MPI_INT MPI_MAX"}) {
      for (const Form form :
           {Form::blocking, Form::nonblocking, Form::persistent, Form::persistent}) {
        Trial trial(zeros(name), {.form = form, .count = 64, .comm = comm, .side = side});
        watch(trial);
        watch(trial);
      }
    }
  }

  // Collective.
  void check_all_differ() const {
    std::set<std::string> seen{std::string(kWindowBytes, '\0')};
    for (int rank = 0; rank < size_of(); ++rank) {
      std::string theirs = windows_;
      int bytes = static_cast<int>(theirs.size());
      MPI_Bcast(&bytes, 1, MPI_INT, rank, MPI_COMM_WORLD);
      theirs.resize(bytes);
      MPI_Bcast(theirs.data(), bytes, MPI_CHAR, rank, MPI_COMM_WORLD);
      for (int at = 0; at < bytes; at += kWindowBytes) {
        check(seen.insert(theirs.substr(at, kWindowBytes)).second,
              "plaintext, or a pad used twice");
      }
    }
  }

 private:
  std::string windows_;
};

}  // namespace

// Needs four ranks, so that sibling communicators and both groups have the same shape.
CASE(distinct_pads) {
  Observer observer;
  const int side = rank_in() / 2;
  observer.watch_all_forms(MPI_COMM_WORLD);
  MPI_Group all = MPI_GROUP_NULL;
  MPI_Comm_group(MPI_COMM_WORLD, &all);
  for (int round = 0; round < 2; ++round) {
    MPI_Comm comms[6];
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Comm_dup(MPI_COMM_WORLD, &comms[0]);
    MPI_Comm_idup(MPI_COMM_WORLD, &comms[1], &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Comm_create_group(MPI_COMM_WORLD, all, 0, &comms[2]);
    MPI_Comm_split(MPI_COMM_WORLD, side, 0, &comms[3]);
    MPI_Intercomm_create(comms[3], 0, MPI_COMM_WORLD, 2 - 2 * side, 0, &comms[4]);
    MPI_Intercomm_merge(comms[4], side, &comms[5]);
    for (MPI_Comm& comm : comms) {
      observer.watch_all_forms(comm, &comm == &comms[4] ? side : 0);
      MPI_Comm_free(&comm);
    }
  }
  MPI_Group_free(&all);
  for (const Collective collective : kCollectives) {
    Trial trial(zeros("MPI_INT MPI_SUM"), {.collective = collective, .count = 64});
    observer.watch(trial);
  }
  observer.check_all_differ();
}

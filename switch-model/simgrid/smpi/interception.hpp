// What the MPI functions of this library share. Programs find them ahead of SMPI's.
#pragma once

#include <dlfcn.h>

#include "job.hpp"

// SMPI's own function of that name. Unlike the PMPI_ function, it calls the error handler.
#define SMPI_OWN(function)                                                                         \
  [] {                                                                                             \
    static const auto kOwn = reinterpret_cast<decltype(&(function))>(dlsym(RTLD_NEXT, #function)); \
    return kOwn;                                                                                   \
  }()

namespace hear::sim::smpi {

// SMPI measures what a rank does between MPI calls. This lets the time so far pass, and keeps our
// own work out of the measurement.
class Unmeasured {
 public:
  Unmeasured() {
    smpi_bench_end();
    smpi_bench_begin();
  }
  ~Unmeasured() { smpi_bench_begin(); }
  Unmeasured(const Unmeasured&) = delete;
  Unmeasured& operator=(const Unmeasured&) = delete;
};

// Runs a call of SMPI's, so that a deadlock can say what the rank waits for.
int while_blocked_in(const BlockingCall& call, auto smpi_call) {
  RankState& rank = Job::current().own();
  rank.blocked_in = call;
  const int error = smpi_call();
  rank.blocked_in = {};
  return error;
}

// The calling rank's number in a communicator, and that communicator's size.
struct Place {
  int member = 0;
  int members = 0;  // 0 if the communicator is not valid
};

inline Place place_in(MPI_Comm comm) {
  Place place;
  if (comm != MPI_COMM_NULL && PMPI_Comm_size(comm, &place.members) == MPI_SUCCESS)
    PMPI_Comm_rank(comm, &place.member);
  return place;
}

// The calling rank's place in the model's communicator that stands for this one.
Member member_of(MPI_Comm comm);

}  // namespace hear::sim::smpi

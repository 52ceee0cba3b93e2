// The key of a communicator from MPI_Intercomm_create, whose groups may have no parent in common.
#pragma once

#include <memory>

#include "runtime/context.hpp"

namespace hear::shim {

// The arguments of MPI_Intercomm_create that name the two leaders. All but `local` are significant
// only on the local leader.
struct Leaders {
  int local;
  std::shared_ptr<Context> bridge;  // null if it has no keys for messages
  int remote;
  int tag;
};

// Collective over the new communicator. Null if it reaches another job. `local` is the
// context of this group's own communicator, or null if that has no keys.
std::shared_ptr<Context> key_intercommunicator(MPI_Comm made, const std::shared_ptr<Context>& world,
                                               const std::shared_ptr<Context>& local,
                                               const Leaders& leaders);

}  // namespace hear::shim

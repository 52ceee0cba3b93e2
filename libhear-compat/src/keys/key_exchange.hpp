#pragma once

#include <string>
#include <vector>

#include "base/job.hpp"
#include "base/real.hpp"
#include "hear/secret.hpp"

namespace hear::shim {

// What a key exchange is for. Two ranks complete one only if they agree on this, so whoever
// redirects their traffic cannot join them to another exchange under the same key file.
struct Binding {
  std::string occasion;
  // These two are empty for a communicator that reaches another job.
  std::vector<int> members;  // as ranks of the job
  JobIdentity job;
};

// Gives the ranks of a private intracommunicator a new secret, in O(log P) steps. Throws on a rank
// whose build, binding, key file or shared settings differ from its neighbour's, or whose exchange
// was tampered with.
Secret exchange_keys(MPI_Comm comm, const Binding& binding);

}  // namespace hear::shim

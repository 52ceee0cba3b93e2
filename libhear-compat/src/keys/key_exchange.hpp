#pragma once

#include "base/real.hpp"
#include "hear/secret.hpp"
#include "keys/key_edge.hpp"

namespace hear::shim {

// Gives the ranks of a private intracommunicator a new secret, in O(log P) steps. Throws on a rank
// whose build, binding, key file or shared settings differ from its neighbour's, or whose exchange
// was tampered with.
Secret exchange_keys(MPI_Comm comm, const Binding& binding);

}  // namespace hear::shim

#pragma once

#include "hear/secret.hpp"
#include "real.hpp"

namespace hear::shim {

// Gives the ranks of a private intracommunicator a new secret, in O(log P) steps. Throws on a rank
// whose key file or shared settings differ from its neighbour's, or whose exchange was tampered
// with.
Secret exchange_keys(MPI_Comm comm);

// Throws unless all the ranks derived the same secret.
void confirm_secret(MPI_Comm comm, const Secret& secret);

}  // namespace hear::shim

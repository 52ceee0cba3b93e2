#include "allgather.hpp"

#include "broadcast.hpp"
#include "failure.hpp"

namespace hear::shim {

int allgather(Channel& channel, const std::vector<Layout>& blocks) {
  int error = MPI_SUCCESS;
  for (int root = 0; root < std::ssize(blocks); ++root) {
    error = first_error(error, broadcast(channel, blocks[root], root));
  }
  return error;
}

}  // namespace hear::shim

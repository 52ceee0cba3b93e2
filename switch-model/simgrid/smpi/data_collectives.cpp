// Gathers and scatters, which SMPI runs. Its logarithmic algorithms misplace blocks whose datatype
// has gaps, so they get only packed bytes.
#include "interception.hpp"

namespace hear::sim::smpi {
namespace {

bool is_derived(MPI_Datatype datatype) {
  int unused = 0;
  int combiner = MPI_COMBINER_NAMED;
  if (datatype != MPI_DATATYPE_NULL)
    PMPI_Type_get_envelope(datatype, &unused, &unused, &unused, &combiner);
  return combiner != MPI_COMBINER_NAMED;
}

// One buffer of a collective, as SMPI gets it.
class Blocks {
 public:
  // `blocks` is 0 on a rank where MPI ignores the buffer.
  Blocks(const void* own_buffer, int own_count, MPI_Datatype own_datatype, int blocks)
      : buffer(const_cast<void*>(own_buffer)), count(own_count), datatype(own_datatype) {
    if (blocks == 0 || buffer == MPI_IN_PLACE || count <= 0 || !is_derived(datatype)) return;
    int size = 0;
    MPI_Aint lower_bound = 0;
    PMPI_Type_size(datatype, &size);
    PMPI_Type_get_extent(datatype, &lower_bound, &extent_);
    original_ = {static_cast<char*>(buffer), count, datatype};
    count *= size;
    datatype = MPI_BYTE;
    packed_.resize(std::size_t{1} * count * blocks);
    buffer = packed_.data();
    for_each_block([&](char* block, char* packed, int* position) {
      PMPI_Pack(block, original_.count, original_.datatype, packed, count, position,
                MPI_COMM_WORLD);
    });
  }

  void unpack() {
    for_each_block([&](char* block, char* packed, int* position) {
      PMPI_Unpack(packed, count, position, block, original_.count, original_.datatype,
                  MPI_COMM_WORLD);
    });
  }

  void* buffer;
  int count;
  MPI_Datatype datatype;

 private:
  void for_each_block(auto visit) {
    for (MPI_Aint block = 0; block * count < std::ssize(packed_); ++block) {
      int position = 0;
      visit(original_.buffer + block * original_.count * extent_, &packed_[block * count],
            &position);
    }
  }

  struct {
    char* buffer;
    int count;
    MPI_Datatype datatype;
  } original_{};
  MPI_Aint extent_ = 0;
  std::vector<char> packed_;
};

// One block for each member. If there is a root, the other members have none.
int blocks_of_all(MPI_Comm comm, std::optional<int> root = std::nullopt) {
  const auto [member, members] = place_in(comm);
  return root.value_or(member) == member ? members : 0;
}

int move_blocks(const char* function, auto smpi_function, const Blocks& sent, Blocks received,
                auto... root_and_communicator) {
  const int error = while_blocked_in({function}, [&] {
    return smpi_function(sent.buffer, sent.count, sent.datatype, received.buffer, received.count,
                         received.datatype, root_and_communicator...);
  });
  if (error == MPI_SUCCESS) received.unpack();
  return error;
}

}  // namespace
}  // namespace hear::sim::smpi

using namespace hear::sim::smpi;

int MPI_Gather(const void* sendbuf, int sendcount, MPI_Datatype sendtype, void* recvbuf,
               int recvcount, MPI_Datatype recvtype, int root, MPI_Comm comm) {
  return move_blocks("MPI_Gather", SMPI_OWN(MPI_Gather), {sendbuf, sendcount, sendtype, 1},
                     {recvbuf, recvcount, recvtype, blocks_of_all(comm, root)}, root, comm);
}

int MPI_Scatter(const void* sendbuf, int sendcount, MPI_Datatype sendtype, void* recvbuf,
                int recvcount, MPI_Datatype recvtype, int root, MPI_Comm comm) {
  return move_blocks("MPI_Scatter", SMPI_OWN(MPI_Scatter),
                     {sendbuf, sendcount, sendtype, blocks_of_all(comm, root)},
                     {recvbuf, recvcount, recvtype, 1}, root, comm);
}

int MPI_Allgather(const void* sendbuf, int sendcount, MPI_Datatype sendtype, void* recvbuf,
                  int recvcount, MPI_Datatype recvtype, MPI_Comm comm) {
  return move_blocks("MPI_Allgather", SMPI_OWN(MPI_Allgather), {sendbuf, sendcount, sendtype, 1},
                     {recvbuf, recvcount, recvtype, blocks_of_all(comm)}, comm);
}

// Calls for which SMPI would give a program wrong data.
#include <cstdlib>
#include <numeric>

#include "interception.hpp"

using namespace hear::sim::smpi;

// SMPI takes all segments to be as long as the first, and gives every rank's window the first.
// The memory lasts as long as the process.
int MPI_Win_allocate_shared(MPI_Aint size, int disp_unit, MPI_Info info, MPI_Comm comm, void* base,
                            MPI_Win* win) {
  if (comm == MPI_COMM_NULL || size < 0)
    return SMPI_OWN(MPI_Win_allocate_shared)(size, disp_unit, info, comm, base, win);
  const auto [member, members] = place_in(comm);
  std::vector<MPI_Aint> offsets(members + 1);
  MPI_Allgather(&size, 1, MPI_AINT, &offsets[1], 1, MPI_AINT, comm);
  std::partial_sum(offsets.begin(), offsets.end(), offsets.begin());
  auto* memory = static_cast<char*>(member == 0 ? std::calloc(offsets.back() + 1, 1) : nullptr);
  MPI_Bcast(static_cast<void*>(&memory), sizeof memory, MPI_BYTE, 0, comm);
  if (memory == nullptr) stop_program("the run ran out of memory", std::nullopt);
  *static_cast<void**>(base) = memory + offsets[member];
  return MPI_Win_create(memory + offsets[member], size, disp_unit, info, comm, win);
}

// All ranks run on one thread, so they already see each other's stores.
int MPI_Win_sync(MPI_Win /*win*/) {
  return MPI_SUCCESS;
}

int MPI_File_open(MPI_Comm /*comm*/, const char* /*filename*/, int /*amode*/, MPI_Info /*info*/,
                  MPI_File* /*fh*/) {
  stop_program("rank " + std::to_string(Job::rank()) +
                   " called MPI_File_open, but SMPI's files hold no data; turn MPI-IO off",
               std::nullopt);
}

// Datatypes whose one element is large, and messages that end inside a basic element.

#include <numeric>
#include <vector>

#include "payload.hpp"
#include "watched.hpp"

using namespace harness;

// Rank 0 sends the same ints again and again. Rank 1's blocks overlap too, which the standard
// forbids and no library checks, so that the test needs no memory.
CASE(element_over_two_gibibytes) {
  constexpr int kBlockInts = 1 << 16;
  constexpr int kBlocks = (1 << 13) + 1;
  constexpr MPI_Aint kBlockBytes = 4L * kBlockInts;
  MPI_Datatype repeated = MPI_DATATYPE_NULL;
  MPI_Datatype type = MPI_DATATYPE_NULL;
  MPI_Type_vector(kBlocks, kBlockInts, 0, MPI_INT, &repeated);
  const int lengths[] = {1, 2};
  const MPI_Aint places[] = {0, kBlockBytes + 4};
  const MPI_Datatype parts[] = {repeated, MPI_INT};
  MPI_Type_create_struct(2, lengths, places, parts, &type);
  MPI_Type_commit(&type);
  std::vector<int> expected(kBlockInts + 3);
  std::iota(expected.begin(), expected.end(), 1);
  expected[kBlockInts] = 0;
  const long before = peak_resident_bytes();
  if (rank_in() == 0) MPI_Send(expected.data(), 1, type, 1, 0, MPI_COMM_WORLD);
  if (rank_in() == 1) {
    std::vector<int> data(expected.size());
    MPI_Status status;
    MPI_Count ints = 0;
    MPI_Recv(data.data(), 1, type, 0, 0, MPI_COMM_WORLD, &status);
    MPI_Get_elements_x(&status, MPI_INT, &ints);
    CHECK(data == expected && ints == MPI_Count{kBlocks} * kBlockInts + 2);
  }
  CHECK(peak_resident_bytes() - before < 48L << 20);
  MPI_Type_free(&type);
  MPI_Type_free(&repeated);
}

CASE(large_subarray) {
  constexpr int kRows = 4096;
  constexpr int kColumns = 8192;
  const int sizes[] = {kRows, kColumns};
  const int subsizes[] = {kRows, kColumns - 1};
  const int starts[] = {0, 1};
  MPI_Datatype type = MPI_DATATYPE_NULL;
  MPI_Type_create_subarray(2, sizes, subsizes, starts, MPI_ORDER_C, MPI_INT, &type);
  MPI_Type_commit(&type);
  std::vector<int> grid(std::size_t{kRows} * kColumns);
  constexpr int kStep = 1021;
  for (int i = 0; rank_in() == 0 && i < std::ssize(grid); i += kStep) grid[i] = i;
  const long before = peak_resident_bytes();
  if (rank_in() == 0) MPI_Send(grid.data(), 1, type, 1, 0, MPI_COMM_WORLD);
  if (rank_in() == 1) {
    MPI_Recv(grid.data(), 1, type, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    for (int i = 0; i < std::ssize(grid); i += kStep) CHECK(grid[i] == (i % kColumns > 0 ? i : 0));
  }
  CHECK(peak_resident_bytes() - before < 48L << 20);
  MPI_Type_free(&type);
}

// MPICH reports it unless the memory is contiguous. Open MPI never does.
CASE(message_ends_inside_an_element) {
  const Watched watched;
  const int lengths[] = {2, 1, 1};
  const MPI_Aint places[] = {0, 4, 16};
  const MPI_Datatype parts[] = {MPI_SHORT, MPI_INT, MPI_DOUBLE};
  MPI_Datatype record = MPI_DATATYPE_NULL;
  MPI_Datatype strided = MPI_DATATYPE_NULL;
  MPI_Type_create_struct(3, lengths, places, parts, &record);
  MPI_Type_vector(2, 2, 3, MPI_INT, &strided);
  MPI_Type_commit(&record);
  MPI_Type_commit(&strided);
  const auto check_length = [&](MPI_Datatype type, int bytes, [[maybe_unused]] bool is_whole) {
    if (rank_in() == 0) send_payload(bytes, 1, 0, watched.comm);
    if (rank_in() != 1) return;
    double data[20];
    const int result = MPI_Recv(data, 5, type, 0, 0, watched.comm, MPI_STATUS_IGNORE);
#if defined(OPEN_MPI)
    CHECK(result == MPI_SUCCESS);
#else
    CHECK(is_whole ? result == MPI_SUCCESS : refused(result, MPI_ERR_TRUNCATE));
#endif
  };
  for (int bytes = 0; bytes < 20; ++bytes) {
    check_length(MPI_INT, bytes, true);
    check_length(strided, bytes, bytes % 4 == 0);
    check_length(MPI_SHORT_INT, bytes, bytes % 6 == 0);
    check_length(record, bytes, bytes % 8 == 0 || bytes % 16 == 2 || bytes % 16 == 4);
  }
  MPI_Type_free(&record);
  MPI_Type_free(&strided);
}

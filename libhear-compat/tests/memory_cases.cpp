// Memory must not grow with the number of calls or communicators, nor with a message's size.
#include <malloc.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>

#include "trial.hpp"

using namespace harness;

namespace {

long heap_bytes() {
  const struct mallinfo2 heap = mallinfo2();
  return static_cast<long>(heap.uordblks + heap.hblkhd);
}

long peak_resident_bytes() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_maxrss * 1024;
}

// The first tenth of the steps warms the pools up.
template <typename Step>
void check_flat(int steps, const Step& step) {
  constexpr long kMostGrowthBytes = 384L << 10;  // MPICH may add one 160 KB block of requests
  long before = 0;
  bool right = true;
  for (int i = 0; i < steps; ++i) {
    if (i == steps / 10) before = heap_bytes();
    right &= step(i);
  }
  const long growth = heap_bytes() - before;
  CHECK(right);
  check(growth < kMostGrowthBytes, "the heap grew by " + std::to_string(growth) + " bytes");
}

bool sum_is_right(MPI_Comm comm, int value) {
  int total = 0;
  MPI_Allreduce(&value, &total, 1, MPI_INT, MPI_SUM, comm);
  return total == value * size_of(comm);
}

}  // namespace

CASE(many_communicators) {
  MPI_Group all = MPI_GROUP_NULL;
  MPI_Comm_group(MPI_COMM_WORLD, &all);
  check_flat(100'000, [&](int i) {
    MPI_Comm comm = MPI_COMM_NULL;
    if (i % 10 == 0) {
      MPI_Comm_create_group(MPI_COMM_WORLD, all, 0, &comm);
    } else {
      MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    }
    const bool right = i % 5 != 0 || sum_is_right(comm, i);
    MPI_Comm_free(&comm);
    return right;
  });
  MPI_Group_free(&all);
}

CASE(many_calls) {
  check_flat(1'000'000, [](int i) {
    if (i % 10 != 0) return sum_is_right(MPI_COMM_WORLD, i);
    std::vector<double> values(1 + i / 10 % 31, i);
    const int count = static_cast<int>(values.size());
    MPI_Op op = i % 20 == 0 ? MPI_SUM : MPI_MAX;
    MPI_Request request = MPI_REQUEST_NULL;
    if (i % 70 == 0) {
      MPI_Iallreduce(MPI_IN_PLACE, values.data(), count, MPI_DOUBLE, op, MPI_COMM_WORLD, &request);
    } else {
      MPI_Allreduce(MPI_IN_PLACE, values.data(), count, MPI_DOUBLE, op, MPI_COMM_WORLD);
    }
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    return values.back() == (op == MPI_SUM ? i * size_of() : i);
  });
}

CASE(many_persistent_requests) {
  check_flat(1'000, [](int) {
    run_trial(operand("MPI_INT MPI_SUM"), {.form = Form::persistent});
    return true;
  });
}

CASE(huge_message) {
  constexpr int kCount = 32 << 20;
  constexpr long kMostExtraBytes = 64L << 20;  // half the vector
  std::vector<float> values(kCount, 1);
  const long before = peak_resident_bytes();
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Allreduce(MPI_IN_PLACE, values.data(), kCount, MPI_FLOAT, MPI_MAX, MPI_COMM_WORLD);
  MPI_Allreduce(MPI_IN_PLACE, values.data(), kCount, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
  MPI_Iscan(MPI_IN_PLACE, values.data(), kCount, MPI_UINT32_T, MPI_BXOR, MPI_COMM_WORLD, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  const long extra = peak_resident_bytes() - before;
  check(extra < kMostExtraBytes, "the calls took " + std::to_string(extra) + " more bytes");
  const auto expected = static_cast<float>(rank_in() % 2 == 0 ? size_of() : 0);
  CHECK(std::ranges::count(values, expected) == kCount);
}

#if MPI_VERSION >= 4
// The input's untouched pages take no memory, and the output's are one region, mapped many times.
CASE(count_beyond_int) {
  constexpr std::size_t kRegion = std::size_t{16} << 20;
  constexpr std::size_t kCount = (std::size_t{1} << 31) + 5;
  constexpr int kAccess = PROT_READ | PROT_WRITE;
  const auto reserve = [] {
    return static_cast<unsigned char*>(
        mmap(nullptr, kCount, kAccess, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
  };
  unsigned char* in = reserve();
  unsigned char* out = reserve();
  const int region = memfd_create("region", 0);
  CHECK(ftruncate(region, kRegion) == 0);
  for (std::size_t at = 0; at + kRegion < kCount; at += kRegion) {
    CHECK(mmap(out + at, kRegion, kAccess, MAP_SHARED | MAP_FIXED, region, 0) == out + at);
  }
  in[kCount - 1] = 1 << rank_in();
  MPI_Reduce_c(in, out, kCount, MPI_BYTE, MPI_BXOR, 0, MPI_COMM_WORLD);
  if (rank_in() == 0) CHECK(out[kCount - 2] == 0 && out[kCount - 1] == (1 << size_of()) - 1);
  munmap(in, kCount);
  munmap(out, kCount);
  close(region);
}
#endif

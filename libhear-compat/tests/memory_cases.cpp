// Memory must not grow with the number of calls or communicators, nor with a message's size.
#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "payload.hpp"
#include "trial.hpp"

using namespace harness;

namespace {

long heap_bytes() {
  const struct mallinfo2 heap = mallinfo2();
  return static_cast<long>(heap.uordblks + heap.hblkhd);
}

// MPICH 5 takes 1 MiB for a pool when a message first comes before its receive. Among collectives
// alone, that can be at any step.
void receive_unexpected_message() {
  const int sent = 0;
  int received = 0;
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Isend(&sent, 1, MPI_INT, (rank_in() + 1) % size_of(), 0, MPI_COMM_WORLD, &request);
  MPI_Probe(MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPI_Recv(&received, 1, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
}

// The first tenth of the steps warms the pools up.
template <typename Step>
void check_flat(int steps, const Step& step) {
  constexpr long kMostGrowthBytes = 384L << 10;  // MPICH may add one 160 KB block of requests
  receive_unexpected_message();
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

void check_peak_within(long before, long most_extra_bytes) {
  const long extra = peak_resident_bytes() - before;
  check(extra < most_extra_bytes, "the calls took " + std::to_string(extra) + " more bytes");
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
  check_peak_within(before, kMostExtraBytes);
  const auto expected = static_cast<float>(rank_in() % 2 == 0 ? size_of() : 0);
  CHECK(std::ranges::count(values, expected) == kCount);
}

CASE(huge_float_sum) {
  constexpr int kCount = 24 << 20;
  constexpr long kMostExtraBytes = 40L << 20;  // less than two bytes for each element
  std::vector<float> values(kCount, 1);
  const long before = peak_resident_bytes();
  MPI_Allreduce(MPI_IN_PLACE, values.data(), kCount, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
  check_peak_within(before, kMostExtraBytes);
  CHECK(std::ranges::count(values, static_cast<float>(size_of())) == kCount);
}

// 360 MB are pending. The receives are posted in reverse, once after the sends and once before.
CASE(many_pending_messages) {
  constexpr int kMessages = 10'000;
  const auto length = [](int i) { return i % 10 == 0 ? 300'000 : i % 10 < 4 ? 20'000 : i % 1000; };
  const Bytes source = payload(300'000 + kMessages, 1);
  std::vector<Bytes> received(kMessages);
  for (int i = 0; i < kMessages && rank_in() == 1; ++i) received[i] = blank(length(i));
  std::vector<MPI_Request> requests(kMessages);
  const long before = peak_resident_bytes();
  for (const int first : {0, 1}) {
    if (rank_in() != first) MPI_Barrier(MPI_COMM_WORLD);
    for (int i = 0, back = kMessages - 1; i < kMessages; ++i, --back) {
      if (rank_in() == 0) {
        MPI_Isend(&source[i + first], length(i), MPI_BYTE, 1, i, MPI_COMM_WORLD, &requests[i]);
      } else {
        MPI_Irecv(received[back].data(), length(back), MPI_BYTE, 0, back, MPI_COMM_WORLD,
                  &requests[i]);
      }
    }
    if (rank_in() == first) MPI_Barrier(MPI_COMM_WORLD);
    MPI_Waitall(kMessages, requests.data(), MPI_STATUSES_IGNORE);
    for (int i = 0; i < kMessages && rank_in() == 1; ++i)
      CHECK(received[i] == source.substr(i + first, length(i)));
  }
  check_peak_within(before, static_cast<long>(parameter("PENDING_MIB", 128)) << 20);
}

// Zeros, with its number at the start of each block. Scattered elements have 60 bytes in every 64.
CASE(gibibyte_message) {
  constexpr std::size_t kBlockBytes = std::size_t{1} << 20;
  for (const int used : {64, 60}) {
    const std::size_t blocks = (1024 * 64 + used - 1) / used;
    const std::size_t bytes = blocks * kBlockBytes;
    auto* memory = static_cast<char*>(
        mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    madvise(memory, bytes, rank_in() == 1 ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
    if (rank_in() == 1) std::memset(memory, kBlank, bytes);
    for (std::size_t i = 0; i < blocks && rank_in() == 0; ++i)
      std::memcpy(memory + i * kBlockBytes, &i, sizeof(i));
    MPI_Datatype run = MPI_DATATYPE_NULL;
    MPI_Datatype spaced = MPI_DATATYPE_NULL;
    MPI_Type_contiguous(used, MPI_BYTE, &run);
    MPI_Type_create_resized(run, 0, 64, &spaced);
    MPI_Datatype& type = used == 64 ? run : spaced;
    MPI_Type_commit(&type);
    const int count = static_cast<int>(bytes / 64);
    const long before = peak_resident_bytes();
    if (rank_in() == 0) MPI_Send(memory, count, type, 1, 0, MPI_COMM_WORLD);
    if (rank_in() == 1) MPI_Recv(memory, count, type, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    check_peak_within(before, 32L << 20);
    Bytes expected = blank(kBlockBytes);
    for (std::size_t at = 0; at < kBlockBytes; at += 64) std::memset(&expected[at], 0, used);
    for (std::size_t i = 0; i < blocks && rank_in() == 1; ++i) {
      std::memcpy(expected.data(), &i, sizeof(i));
      CHECK(std::memcmp(memory + i * kBlockBytes, expected.data(), kBlockBytes) == 0);
    }
    MPI_Type_free(&spaced);
    MPI_Type_free(&run);
    munmap(memory, bytes);
  }
}

#if HEAR_HAS_MPI_Allreduce_c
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

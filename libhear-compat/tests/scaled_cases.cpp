// Float sums of two rounds. The cases named scaled_* need HEAR_FLOAT=scaled, and read
// HEAR_SCALE_BLOCK and HEAR_GAMMA as the shim does.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <random>
#include <set>

#include "preloads/spy.hpp"
#include "trial.hpp"

using namespace harness;

namespace {

constexpr int kCount = 5'003;

// In reals.
template <typename Real>
int scale_block(int parts) {
  const double elements = parameter("HEAR_SCALE_BLOCK", 0);
  return elements > 0 ? static_cast<int>(elements) * parts : sizeof(Real) == 4 ? 256 : 1024;
}

// Magnitudes differ by up to 2^40, so the bits of a sum show which elements shared its quantum.
template <typename Real>
std::vector<Real> wide_values(int rank, int count) {
  std::mt19937 random(rank);
  std::vector<Real> values(count);
  for (Real& value : values) {
    const Real fraction = static_cast<Real>(random()) / static_cast<Real>(0x1p31) - 1;
    value = std::ldexp(fraction, static_cast<int>(random() % 40) - 20);
  }
  return values;
}

template <typename Real>
std::vector<Real> summed(std::vector<Real> values, MPI_Datatype type, int parts,
                         MPI_Comm comm = MPI_COMM_WORLD) {
  MPI_Allreduce(MPI_IN_PLACE, values.data(), static_cast<int>(values.size()) / parts, type, MPI_SUM,
                comm);
  return values;
}

// A block's quantum is below 4 S / 2^lane bits, where S sums the ranks' largest magnitudes there.
// Each rank is off by at most half of it, and then the sum is rounded.
template <typename Real>
void check_error_bound(MPI_Datatype type, int parts) {
  const int count = kCount * parts;
  const int block = scale_block<Real>(parts);
  const int lane_bits = 8 * sizeof(Real) + static_cast<int>(parameter("HEAR_GAMMA", 0));
  std::vector<long double> exact(count);
  std::vector<long double> scales(count / block + 1);
  for (int rank = 0; rank < size_of(); ++rank) {
    const std::vector<Real> values = wide_values<Real>(rank, count);
    std::vector<Real> largest(scales.size());
    for (int i = 0; i < count; ++i) {
      exact[i] += values[i];
      largest[i / block] = std::max(largest[i / block], std::abs(values[i]));
    }
    for (std::size_t i = 0; i < scales.size(); ++i) scales[i] += largest[i];
  }
  const std::vector<Real> sums = summed(wide_values<Real>(rank_in(), count), type, parts);
  int wrong = 0;
  for (int i = 0; i < count; ++i) {
    // The sums above have roundings of their own.
    const long double quantum = std::ldexp(scales[i / block], 2 - std::min(lane_bits, 63)) * 1.1L;
    const long double bound =
        size_of() * quantum / 2 + std::abs(exact[i]) * std::numeric_limits<Real>::epsilon();
    wrong += !(std::abs(sums[i] - exact[i]) <= bound);
  }
  check(wrong == 0, std::to_string(wrong) + " sums exceed the bound");
}

template <typename Real>
void check_spoiled_blocks(MPI_Datatype type, int parts) {
  const int count = kCount * parts;
  const int block = scale_block<Real>(parts);
  std::vector<Real> values(count, 1);
  const int places[] = {count / 3, count - 1};
  if (rank_in() == 0) values[places[0]] = std::numeric_limits<Real>::infinity();
  if (rank_in() == 1) values[places[1]] = std::numeric_limits<Real>::quiet_NaN();
  const std::vector<Real> sums = summed(values, type, parts);
  int wrong = 0;
  for (int i = 0; i < count; ++i) {
    const bool spoiled = i / block == places[0] / block || i / block == places[1] / block;
    wrong += !(spoiled ? std::isnan(sums[i]) : sums[i] == static_cast<Real>(size_of()));
  }
  check(wrong == 0, std::to_string(wrong) + " sums disagree with the blocks");
}

template <typename Real>
void check_same_bits(MPI_Datatype type, int parts) {
  const std::vector<Real> values = wide_values<Real>(rank_in(), kCount * parts);
  const auto set_block = preloaded<void(std::size_t)>("hear_shim_set_block_elements");
  std::vector<Real> expected;
  for (const int elements : {kCount * 2, 1, 700, 2'048}) {
    set_block(elements);
    MPI_Comm comm = MPI_COMM_NULL;  // a new one takes the new block size
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    const std::vector<Real> sums = summed(values, type, parts, comm);
    if (expected.empty()) expected = sums;
    CHECK(sums == expected);

    std::vector<Real> result(values.size());
    MPI_Reduce(values.data(), result.data(), kCount, type, MPI_SUM, 1, comm);
    CHECK(rank_in() != 1 || result == expected);
    std::vector<int> counts(size_of(), 333);
    counts.back() = kCount - 333 * (size_of() - 1);
    MPI_Reduce_scatter(values.data(), result.data(), counts.data(), type, MPI_SUM, comm);
    CHECK(std::equal(result.begin(), result.begin() + counts[rank_in()] * parts,
                     expected.begin() + 333 * rank_in() * parts));
    MPI_Comm_free(&comm);
  }
  set_block(static_cast<std::size_t>(parameter("HEAR_PIPELINING_BLOCK_SIZE", 0)));
}

template <typename Body>
std::vector<spy::Event> events_of(const Body& body) {
  std::vector<spy::Event> events;
  const auto log = preloaded<decltype(spy_log)>("spy_log");
  log(&events);
  body();
  log(nullptr);
  return events;
}

// Of an allreduce of four pipeline blocks.
std::string calls_of_a_long_sum() {
  const int count = 4 * static_cast<int>(parameter("HEAR_PIPELINING_BLOCK_SIZE", 0));
  std::string calls;
  for (const spy::Event& event :
       events_of([&] { summed(std::vector<float>(count, 1), MPI_FLOAT, 1); })) {
    calls += (calls.empty() ? "" : " ") + event.function;
  }
  return calls;
}

// Calls check(a real of the type, its MPI type, its parts).
void for_each_type(auto check) {
  check(float{}, MPI_FLOAT, 1);
  check(double{}, MPI_DOUBLE, 1);
  check(float{}, MPI_C_FLOAT_COMPLEX, 2);
  check(double{}, MPI_C_DOUBLE_COMPLEX, 2);
}

}  // namespace

CASE(scaled_error_bound) {
  for_each_type([]<typename Real>(Real, auto... type) { check_error_bound<Real>(type...); });
}

CASE(scaled_non_finite_blocks) {
  for_each_type([]<typename Real>(Real, auto... type) { check_spoiled_blocks<Real>(type...); });
}

CASE(scaled_same_bits) {
  for_each_type([]<typename Real>(Real, auto... type) { check_same_bits<Real>(type...); });
}

// Under `scaled` the second rank's value would erase the first's.
CASE(prefixes_keep_small_values) {
  for (const int count : {3, 300}) {
    std::vector<float> values(count, rank_in() == 0 ? 1e-20F : 1e20F);
    MPI_Scan(MPI_IN_PLACE, values.data(), count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
    CHECK(rank_in() > 0 || values == std::vector<float>(count, 1e-20F));
  }
}

// Needs the spy. Zeros and other values make the same calls, of built-in integer sums, and no 16
// bytes that reach the library are zero or occur twice.
CASE(scaled_wire) {
  std::set<std::string> seen{std::string(16, '\0')};
  for (const char* name : {"MPI_FLOAT MPI_SUM", "MPI_C_DOUBLE_COMPLEX MPI_SUM"}) {
    Operand zeros = operand(name);
    zeros.fill = [&](std::uint64_t, void* out) { std::memset(out, 0, zeros.extent); };
    for (const Collective collective :
         {Collective::allreduce, Collective::reduce, Collective::reduce_scatter}) {
      for (const Form form : kForms) {
        std::vector<std::pair<std::string, std::size_t>> sizes[2];
        for (const int zero : {0, 1}) {
          Trial trial(zero == 1 ? zeros : operand(name), {collective, form, 2'500});
          const std::vector<spy::Event> events = events_of([&] {
            trial.start();
            trial.finish();
          });
          for (const auto& [function, type, op, bytes] : events) {
            if (function == "Wait") continue;
            sizes[zero].emplace_back(function, bytes.size());
            check((type == MPI_UINT32_T || type == MPI_UINT64_T) && op == MPI_SUM,
                  function + " is no built-in integer sum");
            bool fresh = true;
            for (std::size_t at = 0; at + 16 <= bytes.size(); at += 16) {
              fresh &= seen.insert(bytes.substr(at, 16)).second;
            }
            check(fresh, "plaintext, or a pad used twice");
          }
        }
        CHECK(!sizes[0].empty() && sizes[0] == sizes[1]);
      }
    }
  }
}

// These two need the spy, two ranks, and one block in flight.
CASE(scaled_adds_one_call) {
  const std::string calls = calls_of_a_long_sum();
  check(calls == "Allreduce Allreduce Allreduce Allreduce Allreduce", calls);
}

CASE(aligned_exponents_travel_beside_data) {
  const std::string calls = calls_of_a_long_sum();
  const std::string both = "Iallreduce Sendrecv Wait ";
  check(calls == "Sendrecv " + both + both + both + "Allreduce", calls);
}

// The bits are those of 1.5, -0.25 and their sum. Needs two ranks, and a library with such types.
CASE(short_floats) {
  struct Type {
    MPI_Datatype handle;
    std::uint16_t first, second, sum;
  };
  const std::vector<Type> types{
#ifdef MPIX_C_FLOAT16
      {MPIX_C_FLOAT16, 0x3E00, 0xB400, 0x3D00},
#endif
#ifdef MPIX_BFLOAT16
      {MPIX_BFLOAT16, 0x3FC0, 0xBE80, 0x3FA0},
#endif
  };
  for (const Type& type : types) {
    const std::vector<std::uint16_t> values(kCount, rank_in() == 0 ? type.first : type.second);
    std::vector<std::uint16_t> result(kCount);
    MPI_Allreduce(values.data(), result.data(), kCount, type.handle, MPI_SUM, MPI_COMM_WORLD);
    CHECK(std::ranges::count(result, type.sum) == kCount);
    MPI_Allreduce(values.data(), result.data(), kCount, type.handle, MPI_MAX, MPI_COMM_WORLD);
    CHECK(std::ranges::count(result, type.first) == kCount);
  }
}

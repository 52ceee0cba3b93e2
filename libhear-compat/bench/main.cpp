// hear-mpi-bench: native and protected allreduce in one run.
//
// As in OSU's benchmark, each call is timed by itself and followed by a barrier, and a latency is
// the mean over calls and ranks. The two kinds alternate in batches. The share is the median, over
// adjacent batches, of the native time over the protected one.
#include <dlfcn.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <utility>

#include "arguments.hpp"
#include "base/options.hpp"
#include "hear/call.hpp"
#include "hear/hfp/fpu.hpp"

namespace hear::bench {
namespace {

using Bytes = std::vector<std::byte>;
using Allreduce = decltype(&PMPI_Allreduce);

constexpr std::size_t kBatches = 20;

struct Latency {
  double mean_us;
  double min_us;
  double max_us;
};

class Benchmark {
 public:
  explicit Benchmark(const Arguments& arguments)
      : arguments_(arguments), type_(info(arguments.dtype)) {
    MPI_Comm_rank(MPI_COMM_WORLD, &rank_);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks_);
    if (set_block_ == nullptr && (arguments.breakdown || !arguments.blocks.empty())) {
      refuse("--blocks and --breakdown need the shim; run this under `hear launch`");
    }
  }

  bool run() {
    print_header();
    bool right = true;
    for (std::size_t bytes = arguments_.min_bytes; bytes <= arguments_.max_bytes; bytes *= 2) {
      if (bytes < type_.bytes) continue;
      if (arguments_.blocks.empty()) right &= measure(bytes, 0);
      for (const std::size_t block : arguments_.blocks) right &= measure(bytes, block);
    }
    return right;
  }

 private:
  // Multiples of 1/4 below 4 in magnitude, so that a float sum has one right answer.
  static int quarters(std::size_t element, int rank) {
    return static_cast<int>((element * 7 + static_cast<std::size_t>(rank) * 3) % 31) - 15;
  }

  void fill(std::size_t count) {
    values_.resize(count * type_.bytes);
    result_.assign(values_.size(), std::byte{});
    for (std::size_t i = 0; i < count; ++i) {
      const int value = quarters(i, rank_);
      hfp::store_bytes(values_.data(), i, type_.bytes,
                       type_.is_float() ? hfp::from_double(type_.ieee, value / 4.0) : value);
    }
  }

  bool result_is_right(std::size_t count) const {
    int right = 1;
    for (std::size_t i = 0; i < count; ++i) {
      int total = 0;
      for (int rank = 0; rank < ranks_; ++rank) total += quarters(i, rank);
      const auto bits = static_cast<std::uint64_t>(hfp::load_bytes(result_.data(), i, type_.bytes));
      right &= type_.is_float()
                   ? std::abs(hfp::to_double(type_.ieee, bits) - total / 4.0) <= 1e-4 * ranks_
                   : bits == (total & hfp::low_bits(static_cast<int>(8 * type_.bytes)));
    }
    native_(MPI_IN_PLACE, &right, 1, MPI_INT, MPI_LAND, MPI_COMM_WORLD);
    return right != 0;
  }

  double time_calls(Allreduce allreduce, int count, std::size_t calls, MPI_Comm comm) {
    double seconds = 0;
    for (std::size_t call = 0; call < calls; ++call) {
      MPI_Barrier(comm);
      const double start = MPI_Wtime();
      allreduce(values_.data(), result_.data(), count, arguments_.type, MPI_SUM, comm);
      seconds += MPI_Wtime() - start;
    }
    return seconds;
  }

  double over_ranks(double value, MPI_Op op) const {
    native_(MPI_IN_PLACE, &value, 1, MPI_DOUBLE, op, MPI_COMM_WORLD);
    return value;
  }

  Latency latency(double seconds, std::size_t calls) const {
    const double us = seconds * 1e6 / static_cast<double>(calls);
    return {over_ranks(us, MPI_SUM) / ranks_, over_ranks(us, MPI_MIN), over_ranks(us, MPI_MAX)};
  }

  bool measure(std::size_t bytes, std::size_t block) {
    const std::size_t count = bytes / type_.bytes;
    const auto elements = static_cast<int>(count);
    const bool large = bytes > 8192;
    const std::size_t wanted = arguments_.iterations.value_or(large ? 100 : 1000);
    const std::size_t batches = std::min(kBatches, wanted);
    const std::size_t calls = wanted / batches * batches;
    fill(count);
    if (block > 0) set_block_(block);
    MPI_Comm comm = MPI_COMM_NULL;  // a new one takes the new block size
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);

    for (const Allreduce kind : {native_, &MPI_Allreduce}) {
      time_calls(kind, elements, arguments_.warm_up.value_or(large ? 10 : 200), comm);
    }
    double native_s = 0;
    double protected_s = 0;
    std::vector<double> shares;
    for (std::size_t batch = 0; batch < batches; ++batch) {
      const double native = time_calls(native_, elements, calls / batches, comm);
      if (batch + 1 == batches) std::ranges::fill(result_, std::byte{0xff});
      const double through_shim = time_calls(MPI_Allreduce, elements, calls / batches, comm);
      native_s += native;
      protected_s += through_shim;
      shares.push_back(over_ranks(native, MPI_SUM) / over_ranks(through_shim, MPI_SUM));
    }
    MPI_Comm_free(&comm);
    std::ranges::sort(shares);

    const Latency timed = latency(protected_s, calls);
    const double native_us = latency(native_s, calls).mean_us;
    const bool right = !arguments_.validate || result_is_right(count);
    if (rank_ != 0) return right;
    std::printf("%-10zu%18.2f", bytes, timed.mean_us);
    if (arguments_.full) std::printf("%18.2f%18.2f%12zu", timed.min_us, timed.max_us, calls);
    if (set_block_ != nullptr) std::printf("%14.2f%8.3f", native_us, shares[shares.size() / 2]);
    if (block > 0) std::printf("%12zu", block);
    if (arguments_.breakdown) print_breakdown(count, calls, timed.mean_us - native_us);
    if (arguments_.validate) std::printf("%12s", right ? "Pass" : "Fail");
    std::printf("\n");
    std::fflush(stdout);
    return right;
  }

  // Times the scheme's own work alone, on the whole vector. Sealing and tags count as `Other`.
  void print_breakdown(std::size_t count, std::size_t calls, double overhead_us) {
    Request request = shim::options().request_for(arguments_.dtype, Op::sum, ranks_, count, false);
    request.verify = false;  // one rank's lanes would not pass for a total
    const auto scheme = shim::scheme_for(request);
    const std::vector<Round>& rounds = scheme->plan().rounds;
    Communicator keys(Secret::random(), 0, ranks_);
    Bytes lanes(std::max(rounds.front().bytes(count), rounds.back().bytes(count)));
    Bytes carry(rounds.front().result_size(count));
    double seconds[2] = {};
    for (std::size_t i = 0; i < calls; ++i) {
      double last = MPI_Wtime();
      const auto lap = [&](double& total) {
        const double now = MPI_Wtime();
        total += now - std::exchange(last, now);
      };
      Call call(keys, *scheme);
      for (std::size_t round = 0; round < rounds.size(); ++round) {
        const bool sealed = rounds[round].sealed;
        const bool last_round = round + 1 == rounds.size();
        std::byte* result = last_round ? result_.data() : carry.data();
        // The next round needs a true carry, and only this rank has contributed.
        const Contributors from = last_round ? call.everyone() : Contributors{0, 0};
        (call.*(sealed ? &Call::contribute : &Call::encrypt))({round, 0, count}, values_.data(),
                                                              carry.data(), lanes.data());
        lap(seconds[0]);
        (call.*(sealed ? &Call::conclude : &Call::decrypt))({round, 0, count}, from, lanes.data(),
                                                            carry.data(), result);
        lap(seconds[1]);
      }
    }
    const double encrypt_us = seconds[0] * 1e6 / static_cast<double>(calls);
    const double decrypt_us = seconds[1] * 1e6 / static_cast<double>(calls);
    std::printf("%14.2f%14.2f%12.2f", encrypt_us, decrypt_us,
                overhead_us - encrypt_us - decrypt_us);
  }

  void print_header() const {
    if (rank_ != 0) return;
    std::printf("\n# MPI Allreduce Latency Test, measured on %d ranks, %s\n# Datatype: %s.\n",
                ranks_, set_block_ != nullptr ? "through the shim" : "WITHOUT the shim",
                std::string(arguments_.type_name).c_str());
    std::printf("%-10s%18s", "# Size", "Avg Latency(us)");
    if (arguments_.full)
      std::printf("%18s%18s%12s", "Min Latency(us)", "Max Latency(us)", "Iterations");
    if (set_block_ != nullptr) std::printf("%14s%8s", "Native(us)", "Share");
    if (!arguments_.blocks.empty()) std::printf("%12s", "Block");
    if (arguments_.breakdown)
      std::printf("%14s%14s%12s", "Encrypt(us)", "Decrypt(us)", "Other(us)");
    std::printf("%s\n", arguments_.validate ? "  Validation" : "");
  }

  const Arguments& arguments_;
  const DtypeInfo& type_;
  Allreduce native_ = HEAR_NATIVE(Allreduce);
  void (*set_block_)(std::size_t) =
      reinterpret_cast<void (*)(std::size_t)>(dlsym(RTLD_DEFAULT, "hear_shim_set_block_elements"));
  int rank_ = 0;
  int ranks_ = 0;
  Bytes values_;
  Bytes result_;
};

}  // namespace
}  // namespace hear::bench

int main(int argc, char** argv) {
  using namespace hear::bench;
  return run_program("hear-mpi-bench", argc, argv, [&](int rank) {
    const Arguments arguments = parse(argc, argv);
    if (arguments.help && rank == 0) std::fputs(kUsage, stdout);
    return arguments.help || Benchmark(arguments).run();
  });
}

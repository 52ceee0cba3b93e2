// hear-message-bench: native, naively encrypted and tuned messages, and what the cost models need.
//
// It links its own copy of the shim's settings and chopping, to learn how a message is cut and to
// time the cipher on threads that are woken as the shim's are.
#include <atomic>
#include <memory>
#include <random>
#include <set>

#include "base/options.hpp"
#include "message/chopping.hpp"
#include "output.hpp"
#include "transport.hpp"

extern "C" std::size_t hear_shim_set_chopping(std::size_t chunks, std::size_t threads);

namespace hear::bench {
namespace {

constexpr std::size_t kPairWindow = 16;
constexpr std::size_t kMostPairBytes = std::size_t{1} << 20;
constexpr std::size_t kStreamWindow = 4;
constexpr std::size_t kLeastSweptBytes = 16384;
constexpr int kSides = 4;

double real(std::size_t value) {
  return static_cast<double>(value);
}

// From `first` by factors of `step`, and `last`.
std::set<std::size_t> geometric_series(std::size_t first, std::size_t last, std::size_t step) {
  std::set<std::size_t> values{last};
  for (std::size_t value = first; value < last; value *= step) values.insert(value);
  return values;
}

// A duplicate of the world that the library makes directly, so that the shim knows nothing of it.
MPI_Comm native_world() {
  MPI_Comm comm = MPI_COMM_NULL;
  HEAR_NATIVE(Comm_split)(MPI_COMM_WORLD, 0, 0, &comm);
  return comm;
}

Secret common_key() {
  std::array<std::random_device::result_type, 8> words{};
  std::random_device device;
  std::ranges::generate(words, std::ref(device));
  MPI_Bcast(words.data(), sizeof(words), MPI_BYTE, 0, MPI_COMM_WORLD);  // sealed by the shim
  return Secret::from_material(std::as_bytes(std::span(words)));
}

class Benchmark {
 public:
  Benchmark(const Arguments& arguments, int rank, int ranks)
      : arguments_(arguments),
        rank_(rank),
        ranks_(ranks),
        half_(ranks / 2),
        naive_(comm_, rank, common_key(), shim::options().key_bits) {
    const std::size_t largest = arguments.max_bytes;
    const std::size_t window = kPairWindow * std::min(largest, kMostPairBytes);
    out_.resize(std::max(window, kSides * largest));
    in_.resize(std::max(out_.size(), ranks * largest));
    wire_.resize(kSides * largest + shim::kMostSegments * Gcm::kTagBytes);
    for (std::size_t i = 0; i < out_.size(); ++i) out_[i] = pattern(rank, i);
    most_threads_ =
        static_cast<std::size_t>(-greatest(-real(hear_shim_set_chopping(0, SIZE_MAX)), comm_));
    for (std::size_t i = 0; i < most_threads_; ++i) {
      keys_.emplace_back(Secret::random(), shim::options().key_bits);
    }
  }

  bool run() {
    constexpr std::array kAdders{&Benchmark::add_ping_pong, &Benchmark::add_pairs,
                                 &Benchmark::add_stencil,   &Benchmark::add_allgather,
                                 &Benchmark::add_cipher,    &Benchmark::add_stream,
                                 &Benchmark::add_chopping};
    for (std::size_t section = 0; section < kAdders.size(); ++section) {
      if (arguments_.wants(static_cast<Section>(section))) (this->*kAdders[section])();
    }
    measure(rows_, arguments_, comm_);
    HEAR_NATIVE(Comm_free)(&comm_);
    const Figures run{{"ranks", ranks_},
                      {"key_bits", shim::options().key_bits},
                      {"chop_above_bytes", real(shim::options().chop_above_bytes)},
                      {"batches", real(arguments_.batches)}};
    if (rank_ == 0) (arguments_.json ? print_json : print_tables)(run, rows_);
    return std::ranges::all_of(rows_, &Row::right);
  }

 private:
  struct Cut {
    std::size_t chunks;
    std::size_t threads;
    auto operator<=>(const Cut&) const = default;
  };

  // Never zero, and it differs between ranks and between the chunks of a message.
  static std::byte pattern(int rank, std::size_t index) {
    const std::uint64_t mixed =
        (index * 65599 + static_cast<std::size_t>(rank)) * 0x9e3779b97f4a7c15;
    return static_cast<std::byte>(mixed >> 56 | 1);
  }

  Span out(std::size_t bytes, std::size_t slot = 0) { return {&out_[slot * bytes], bytes}; }
  Span in(std::size_t bytes, std::size_t slot = 0) { return {&in_[slot * bytes], bytes}; }

  static bool holds(Span data, int sender, std::size_t offset = 0) {
    return std::ranges::all_of(data, [&](std::byte b) { return b == pattern(sender, offset++); });
  }

  // The lower half of the ranks pairs with the upper, which a block mapping puts on another node.
  int partner() const { return rank_ < half_ ? rank_ + half_ : rank_ - half_; }
  bool is_in_ping_pong() const { return rank_ == 0 || rank_ == half_; }

  void set(Cut cut) const {
    hear_shim_set_chopping(cut.chunks, cut.threads);
    set_in_shim_(cut.chunks, cut.threads);
  }

  // The chunks and threads that the shim uses for this length under these settings.
  Cut cut_of(std::size_t bytes, Cut settings) const {
    if (bytes <= shim::options().chop_above_bytes) return {1, 1};
    set(settings);
    const shim::Body body = shim::chop(bytes);
    return {shim::Chunk::count({.bytes = bytes}, body), body.segments};
  }

  Row& add_row(Section section, Figures labels, Cut settings) {
    return rows_.emplace_back(Row{
        .section = section, .labels = std::move(labels), .prepare = [=, this] { set(settings); }});
  }

  // `right` judges the first `bytes` of what was received.
  std::function<bool(const Timer&)> checker(std::size_t bytes, const std::function<bool()>& right) {
    return [=, this](const Timer& timer) {
      std::ranges::fill(in(bytes), std::byte{});
      timer.call();
      return right();
    };
  }

  template <typename Step>
  Row& add_comparison(Section section, Figures labels, Step step) {
    Row& row = add_row(section, std::move(labels), chosen_);
    row.timers = {{"native_s", [=, this] { step(native_); }},
                  {"naive_s", [=, this] { step(naive_); }},
                  {"tuned_s", [=, this] { step(tuned_); }}};
    return row;
  }

  std::set<std::size_t> sizes(std::size_t step) const {
    return geometric_series(arguments_.min_bytes, arguments_.max_bytes, step);
  }

  // The shim's own chunk size tends to lie just under the library's eager limit.
  std::set<std::size_t> fine_sizes() const {
    std::set<std::size_t> all = sizes(2);
    all.insert(std::clamp(shim::options().chunk_bytes, arguments_.min_bytes, arguments_.max_bytes));
    return all;
  }

  void ping_pong(Transport& transport, std::size_t bytes) {
    if (!is_in_ping_pong()) return;
    if (rank_ == 0) transport.send(out(bytes), partner());
    transport.receive(in(bytes), partner());
    if (rank_ != 0) transport.send(out(bytes), partner());
  }

  void as_ping_pong(Row& row, std::size_t bytes) {
    row.units = 2;
    row.check =
        checker(bytes, [=, this] { return !is_in_ping_pong() || holds(in(bytes), partner()); });
  }

  static Figures labels_of(std::size_t bytes, Cut cut) {
    return {{"bytes", real(bytes)}, {"chunks", real(cut.chunks)}, {"threads", real(cut.threads)}};
  }

  void add_ping_pong() {
    for (const std::size_t bytes : fine_sizes()) {
      as_ping_pong(add_comparison(Section::ping_pong, labels_of(bytes, cut_of(bytes, chosen_)),
                                  [=, this](Transport& transport) { ping_pong(transport, bytes); }),
                   bytes);
    }
  }

  void add_pairs() {
    const std::size_t largest = std::min(arguments_.max_bytes, kMostPairBytes);
    for (const std::size_t pairs : geometric_series(1, half_, 2)) {
      const bool sends = std::cmp_less(rank_, pairs);
      const bool receives = rank_ >= half_ && std::cmp_less(partner(), pairs);
      for (const std::size_t bytes : geometric_series(arguments_.min_bytes, largest, 4)) {
        Row& row = add_comparison(
            Section::pairs,
            {{"bytes", real(bytes)}, {"pairs", real(pairs)}, {"window", real(kPairWindow)}},
            [=, this](Transport& transport) {
              for (std::size_t slot = 0; slot < kPairWindow; ++slot) {
                if (sends) transport.start_send(out(bytes, slot), partner(), 0);
                if (receives) transport.start_receive(in(bytes, slot), partner(), 0);
              }
              transport.wait_all();
              if (sends) transport.receive(in(1), partner());
              if (receives) transport.send(out(1), partner());
            });
        row.units = kPairWindow;
        row.check = checker(kPairWindow * bytes, [=, this] {
          return !receives || holds(in(kPairWindow * bytes), partner());
        });
      }
    }
  }

  // On a torus. Sides 2d and 2d + 1 face each other, and a dimension of one rank has no neighbours.
  std::array<int, kSides> neighbours() const {
    int dims[2] = {};
    MPI_Dims_create(ranks_, 2, dims);
    const auto at = [&](int down, int right) {
      const int row = (rank_ / dims[1] + dims[0] + down) % dims[0];
      return row * dims[1] + (rank_ + dims[1] + right) % dims[1];
    };
    return {at(-1, 0), at(1, 0), at(0, -1), at(0, 1)};
  }

  void add_stencil() {
    const std::array<int, kSides> peers = neighbours();
    for (const std::size_t bytes : sizes(16)) {
      Row& row = add_comparison(Section::stencil, {{"bytes", real(bytes)}},
                                [=, this](Transport& transport) {
                                  compute_for(arguments_.compute_s);
                                  for (int side = 0; side < kSides; ++side) {
                                    if (peers[side] != rank_)
                                      transport.start_receive(in(bytes, side), peers[side], side);
                                  }
                                  for (int side = 0; side < kSides; ++side) {
                                    if (peers[side] != rank_)
                                      transport.start_send(out(bytes, side), peers[side], side ^ 1);
                                  }
                                  transport.wait_all();
                                });
      row.check = checker(kSides * bytes, [=, this] {
        bool right = true;
        for (int side = 0; side < kSides; ++side) {
          right &= peers[side] == rank_ || holds(in(bytes, side), peers[side], (side ^ 1) * bytes);
        }
        return right;
      });
    }
  }

  void add_allgather() {
    for (const std::size_t bytes : sizes(16)) {
      Row& row = add_comparison(
          Section::allgather, {{"bytes", real(bytes)}},
          [=, this](Transport& transport) { transport.allgather(out(bytes), in(ranks_ * bytes)); });
      row.check = checker(ranks_ * bytes, [=, this] {
        bool right = true;
        for (int rank = 0; rank < ranks_; ++rank) right &= holds(in(bytes, rank), rank);
        return right;
      });
    }
  }

  // Both ends of the ping-pong run the cipher at once, as they do in a pipeline. As there, the
  // plaintext moves along the largest message while the ciphertext stays in one buffer.
  void run_cipher(bool sealing, std::size_t bytes, std::size_t threads) {
    if (!is_in_ping_pong()) return;
    slot_ = (slot_ + 2) * bytes > arguments_.max_bytes ? 0 : slot_ + 1;
    const std::size_t each = bytes / threads;
    if (sealing) ++nonce_;
    const auto work = [&](std::size_t segment) {
      const std::size_t first = slot_ * bytes + segment * each;
      std::byte* wire = &wire_[segment * (each + Gcm::kTagBytes)];
      if (sealing) {
        keys_[segment].seal({nonce_, 0}, {}, {&out_[first], each}, wire, wire + each);
      } else if (!keys_[segment].open({nonce_, 0}, {}, {wire, each}, &in_[first], wire + each)) {
        all_opened_ = false;
      }
    };
    shim::in_parallel(threads, std::ref(work));
  }

  void add_cipher() {
    for (const std::size_t threads : geometric_series(1, most_threads_, 2)) {
      for (const std::size_t bytes : sizes(2)) {
        if (threads > 1 && bytes < threads * kLeastSweptBytes) continue;
        Row& row = add_row(Section::cipher, {{"bytes", real(bytes)}, {"threads", real(threads)}},
                           {0, threads});
        row.timers = {{"seal_s", [=, this] { run_cipher(true, bytes, threads); }},
                      {"open_s", [=, this] { run_cipher(false, bytes, threads); }}};
        row.check = [this](const Timer& timer) {
          all_opened_ = true;
          timer.call();
          return all_opened_.load();
        };
      }
    }
  }

  // One message's worth of native chunks, through a ring of buffers. `work_s` of computation comes
  // before each send and after each receive, and what it fails to hide is the transfer's CPU time.
  void stream(bool sending, std::size_t chunk_bytes, std::size_t chunks, double work_s) {
    std::array<MPI_Request, kStreamWindow> ring{};
    ring.fill(MPI_REQUEST_NULL);
    const auto count = static_cast<int>(chunk_bytes);
    for (std::size_t chunk = 0; chunk < chunks + kStreamWindow; ++chunk) {
      MPI_Request& request = ring[chunk % kStreamWindow];
      std::byte* wire = &wire_[chunk % kStreamWindow * chunk_bytes];
      const bool pending = request != MPI_REQUEST_NULL;
      HEAR_NATIVE(Wait)(&request, MPI_STATUS_IGNORE);
      if (sending ? chunk < chunks : pending) compute_for(work_s);
      if (chunk >= chunks) continue;
      if (sending) {
        HEAR_NATIVE(Isend)(wire, count, MPI_BYTE, partner(), 0, comm_, &request);
      } else {
        HEAR_NATIVE(Irecv)(wire, count, MPI_BYTE, partner(), 0, comm_, &request);
      }
      int arrived = 0;  // the probe lets the library make progress between chunks
      HEAR_NATIVE(Iprobe)(partner(), 1, comm_, &arrived, MPI_STATUS_IGNORE);
    }
  }

  std::set<std::size_t> swept_chunks() const {
    const std::size_t bytes = arguments_.max_bytes;
    std::set<std::size_t> all =
        geometric_series(1, std::max<std::size_t>(bytes / kLeastSweptBytes, 1), 2);
    all.insert(cut_of(bytes, chosen_).chunks);
    return all;
  }

  void add_stream() {
    const std::size_t bytes = arguments_.max_bytes;
    for (const std::size_t chunks : swept_chunks()) {
      if (chunks == 1) continue;
      const auto there_and_back = [=, this](double work_s) {
        return [=, this] {
          if (!is_in_ping_pong()) return;
          stream(rank_ == 0, ceil_div(bytes, chunks), chunks, work_s);
          stream(rank_ != 0, ceil_div(bytes, chunks), chunks, work_s);
        };
      };
      // Enough to hide the whole transfer, if that took no CPU time.
      const auto once = [&] { return time_calls(there_and_back(0), 1, comm_); };
      const double work_s = std::min({once(), once(), once(), once()}) / real(2 * chunks);
      Row& row =
          add_row(Section::stream,
                  {{"bytes", real(bytes)}, {"chunks", real(chunks)}, {"work_s", work_s}}, chosen_);
      row.timers = {{"idle_s", there_and_back(0)}, {"busy_s", there_and_back(work_s)}};
      row.units = 2;
    }
  }

  void add_chopping() {
    const std::size_t bytes = arguments_.max_bytes;
    std::set<Cut> seen;
    for (const std::size_t threads : geometric_series(1, most_threads_, 2)) {
      for (const std::size_t chunks : swept_chunks()) {
        const Cut cut = cut_of(bytes, {chunks, threads});
        if (!seen.insert(cut).second) continue;
        Row& row = add_row(Section::chopping, labels_of(bytes, cut), {chunks, threads});
        row.timers = {{"tuned_s", [=, this] { ping_pong(tuned_, bytes); }}};
        as_ping_pong(row, bytes);
      }
    }
  }

  const Arguments& arguments_;
  int rank_;
  int ranks_;
  int half_;
  Cut chosen_{shim::options().chunks, shim::options().threads};
  decltype(&hear_shim_set_chopping) set_in_shim_ =
      reinterpret_cast<decltype(set_in_shim_)>(dlsym(RTLD_NEXT, "hear_shim_set_chopping"));
  MPI_Comm comm_ = native_world();
  Direct native_{comm_, true};
  Naive naive_;
  Direct tuned_{MPI_COMM_WORLD, false};
  Bytes out_;
  Bytes in_;
  Bytes wire_;
  std::size_t most_threads_ = 1;
  std::vector<Gcm> keys_;
  std::uint64_t nonce_ = 0;
  std::size_t slot_ = 0;
  std::atomic<bool> all_opened_ = true;
  std::vector<Row> rows_;
};

}  // namespace
}  // namespace hear::bench

int main(int argc, char** argv) {
  using namespace hear::bench;
  return run_program("hear-message-bench", argc, argv, [&](int rank) {
    const Arguments arguments = parse(argc, argv);
    if (arguments.help) return rank != 0 || std::fputs(kUsage, stdout) >= 0;
    int ranks = 0;
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    if (ranks < 2) hear::refuse("it takes at least two ranks");
    if (dlsym(RTLD_NEXT, "hear_shim_set_chopping") == nullptr) {
      hear::refuse("it needs the shim; run it under `hear launch`");
    }
    return Benchmark(arguments, rank, ranks).run();
  });
}

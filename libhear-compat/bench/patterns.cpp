// hear-pattern-bench: streams of messages, one-sided calls and collective writes on two ranks.
//
// For each pattern that is named, it prints the name and the median seconds of one repetition:
// first through the library's own functions, and then through those that a program gets. Batches
// of the two alternate. A native time is left out where the library cannot run the pattern under
// the shim's thread level; a run without the shim then gives it.
#include <array>
#include <memory>

#include "common.hpp"

namespace hear::bench {
namespace {

constexpr const char* kUsage = R"(usage: hear-pattern-bench PATTERN...
  window:COUNT:BYTES  COUNT nonblocking messages in flight, and then an answer
  put:BYTES           16 puts between two fences
  get:BYTES           16 gets between two fences
  write:BYTES:BLOCK   a collective write, in which the ranks' blocks alternate in a file in this folder
)";

#define HEAR_EITHER(name) (native ? HEAR_NATIVE(name) : MPI_##name)

using Bytes = std::vector<char>;

class Pattern {
 public:
  Pattern(bool is_native, int own_rank) : native(is_native), rank(own_rank) {
    HEAR_EITHER(Comm_dup)(MPI_COMM_WORLD, &comm);
  }
  virtual ~Pattern() { HEAR_EITHER(Comm_free)(&comm); }
  Pattern(const Pattern&) = delete;
  Pattern& operator=(const Pattern&) = delete;

  virtual void repeat() = 0;
  // Whether the data has arrived, on this rank.
  virtual bool is_right() = 0;

  bool can_run = true;

 protected:
  static Bytes filled(std::size_t bytes, int owner) {
    Bytes data(bytes);
    for (std::size_t i = 0; i < bytes; ++i) data[i] = static_cast<char>(i % 251 + owner + 1);
    return data;
  }

  const bool native;
  const int rank;
  MPI_Comm comm = MPI_COMM_NULL;
};

class MessageWindow final : public Pattern {
 public:
  MessageWindow(bool is_native, int own_rank, std::size_t count, std::size_t bytes)
      : Pattern(is_native, own_rank),
        bytes_(bytes),
        data_(filled(count * bytes, rank)),
        requests_(count) {}

  void repeat() override {
    const auto send = HEAR_EITHER(Isend);
    const auto receive = HEAR_EITHER(Irecv);
    const int length = static_cast<int>(bytes_);
    for (std::size_t i = 0; i < requests_.size(); ++i) {
      if (rank == 0) send(&data_[i * bytes_], length, MPI_BYTE, 1, 0, comm, &requests_[i]);
      if (rank == 1) receive(&data_[i * bytes_], length, MPI_BYTE, 0, 0, comm, &requests_[i]);
    }
    HEAR_EITHER(Waitall)(static_cast<int>(requests_.size()), requests_.data(), MPI_STATUSES_IGNORE);
    if (rank == 0) HEAR_EITHER(Recv)(nullptr, 0, MPI_BYTE, 1, 1, comm, MPI_STATUS_IGNORE);
    if (rank == 1) HEAR_EITHER(Send)(nullptr, 0, MPI_BYTE, 0, 1, comm);
  }
  bool is_right() override { return data_ == filled(data_.size(), 0); }

 private:
  std::size_t bytes_;
  Bytes data_;
  std::vector<MPI_Request> requests_;
};

class Accesses final : public Pattern {
 public:
  Accesses(bool is_native, int own_rank, bool puts, std::size_t bytes)
      : Pattern(is_native, own_rank), puts_(puts), data_(filled(kCount * bytes, rank)) {
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    const auto exposed = static_cast<MPI_Aint>(rank == 1 ? data_.size() : 0);
    can_run = HEAR_EITHER(Win_create)(data_.data(), exposed, 1, MPI_INFO_NULL, comm, &window_) ==
              MPI_SUCCESS;
    if (can_run) HEAR_EITHER(Win_fence)(0, window_);
  }
  ~Accesses() override {
    if (can_run) HEAR_EITHER(Win_free)(&window_);
  }

  void repeat() override {
    const int bytes = static_cast<int>(data_.size() / kCount);
    for (MPI_Aint place = 0; place < std::ssize(data_) && rank == 0; place += bytes) {
      char* own = &data_[place];
      if (puts_) HEAR_EITHER(Put)(own, bytes, MPI_BYTE, 1, place, bytes, MPI_BYTE, window_);
      if (!puts_) HEAR_EITHER(Get)(own, bytes, MPI_BYTE, 1, place, bytes, MPI_BYTE, window_);
    }
    HEAR_EITHER(Win_fence)(0, window_);
  }
  bool is_right() override { return data_ == filled(data_.size(), puts_ ? 0 : 1); }

 private:
  static constexpr std::size_t kCount = 16;

  bool puts_;
  Bytes data_;
  MPI_Win window_ = MPI_WIN_NULL;
};

class CollectiveWrite final : public Pattern {
 public:
  CollectiveWrite(bool is_native, int own_rank, std::size_t bytes, std::size_t block_bytes)
      : Pattern(is_native, own_rank), data_(filled(bytes / 2, rank)) {
    if (data_.size() % block_bytes != 0) refuse("write: BYTES must be a multiple of two blocks");
    const char* path = native ? "hear-pattern-bench.native" : "hear-pattern-bench.shim";
    constexpr int kMode =
        MPI_MODE_CREATE | MPI_MODE_EXCL | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE;
    if (HEAR_EITHER(File_open)(comm, path, kMode, MPI_INFO_NULL, &file_) != MPI_SUCCESS)
      refuse(std::string(path) + " exists, or cannot be made");
    const auto block = static_cast<int>(block_bytes);
    MPI_Datatype blocks = MPI_DATATYPE_NULL;
    MPI_Type_create_hvector(static_cast<int>(data_.size() / block_bytes), block,
                            2 * MPI_Aint{block}, MPI_BYTE, &blocks);
    MPI_Type_commit(&blocks);
    HEAR_EITHER(File_set_view)(file_, MPI_Offset{rank} * block, MPI_BYTE, blocks, "native",
                               MPI_INFO_NULL);
    MPI_Type_free(&blocks);
  }
  ~CollectiveWrite() override { HEAR_EITHER(File_close)(&file_); }

  void repeat() override {
    HEAR_EITHER(File_write_at_all)(file_, 0, data_.data(), static_cast<int>(data_.size()), MPI_BYTE,
                                   MPI_STATUS_IGNORE);
  }
  bool is_right() override {
    Bytes read(data_.size());
    MPI_File_read_at(file_, 0, read.data(), static_cast<int>(read.size()), MPI_BYTE,
                     MPI_STATUS_IGNORE);
    return read == data_;
  }

 private:
  Bytes data_;
  MPI_File file_ = MPI_FILE_NULL;
};

std::unique_ptr<Pattern> make_pattern(std::string_view text, bool native, int rank) {
  const std::string name(text.substr(0, text.find(':')));
  const std::vector<std::size_t> sizes =
      numbers(name.c_str(), text.substr(std::min(name.size() + 1, text.size())), ':', 1);
  if (name == "window" && sizes.size() == 2)
    return std::make_unique<MessageWindow>(native, rank, sizes[0], sizes[1]);
  if ((name == "put" || name == "get") && sizes.size() == 1)
    return std::make_unique<Accesses>(native, rank, name == "put", sizes[0]);
  if (name == "write" && sizes.size() == 2)
    return std::make_unique<CollectiveWrite>(native, rank, sizes[0], sizes[1]);
  refuse(std::string(text) + ": no such pattern; see -h");
}

// The seconds of one repetition, on the slower rank.
double seconds_of(Pattern& pattern, int repetitions) {
  HEAR_NATIVE(Barrier)(MPI_COMM_WORLD);
  const double start = MPI_Wtime();
  for (int i = 0; i < repetitions; ++i) pattern.repeat();
  double seconds = (MPI_Wtime() - start) / repetitions;
  HEAR_NATIVE(Allreduce)(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
  return seconds;
}

bool measure(const char* text, int rank) {
  constexpr std::size_t kBatches = 15;
  constexpr double kBatchSeconds = 0.02;
  const std::array patterns{make_pattern(text, true, rank), make_pattern(text, false, rank)};
  if (!patterns[1]->can_run) refuse(std::string(text) + ": the library cannot make a window");
  seconds_of(*patterns[1], 2);
  const int repetitions = 1 + static_cast<int>(kBatchSeconds / seconds_of(*patterns[1], 2));
  std::array<std::array<double, kBatches>, 2> seconds{};
  for (std::size_t batch = 0; batch < kBatches; ++batch) {
    for (const std::size_t way : {0, 1}) {
      if (patterns[way]->can_run) seconds[way][batch] = seconds_of(*patterns[way], repetitions);
    }
  }
  std::string line = text;
  bool is_right = true;
  for (const std::size_t way : {0, 1}) {
    std::ranges::sort(seconds[way]);
    std::array<char, 32> median{'-'};
    if (patterns[way]->can_run) {
      std::snprintf(median.data(), median.size(), "%.4e", seconds[way][kBatches / 2]);
      is_right &= patterns[way]->is_right();
    }
    line.append(" ").append(median.data());
  }
  if (rank == 0) std::puts(line.c_str());
  if (!is_right)
    std::fprintf(stderr, "hear-pattern-bench: %s: wrong data on rank %d\n", text, rank);
  return is_right;
}

}  // namespace
}  // namespace hear::bench

int main(int argc, char** argv) {
  using namespace hear::bench;
  return run_program("hear-pattern-bench", argc, argv, [&](int rank) {
    if (argc < 2 || argv[1][0] == '-') return rank != 0 || std::fputs(kUsage, stdout) >= 0;
    int ranks = 0;
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    if (ranks != 2) hear::refuse("it takes two ranks");
    bool all_right = true;
    for (int word = 1; word < argc; ++word) all_right &= measure(argv[word], rank);
    return all_right;
  });
}

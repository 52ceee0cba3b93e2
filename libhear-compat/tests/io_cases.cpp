// Collective and ordered I/O, in the current folder. POSIX calls say what a file holds.
#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <numeric>
#include <vector>

#include "payload.hpp"
#include "watched.hpp"

using namespace harness;

namespace {

using Ints = std::vector<int>;

constexpr const char* kPath = "data";
constexpr int kOld = -7;  // what a file holds before a test
constexpr int kHeaderInts = 3;

Ints on_disk(const char* path = kPath) {
  const int file = open(path, O_RDONLY);
  Ints ints(lseek(file, 0, SEEK_END) / sizeof(int));
  CHECK(pread(file, ints.data(), ints.size() * sizeof(int), 0) == 4 * std::ssize(ints));
  close(file);
  return ints;
}

void lay_down(const Ints& ints) {
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank_in() == 0) {
    unlink(kPath);
    const int file = open(kPath, O_WRONLY | O_CREAT, 0600);
    CHECK(write(file, ints.data(), ints.size() * sizeof(int)) == 4 * std::ssize(ints));
    close(file);
  }
  MPI_Barrier(MPI_COMM_WORLD);
}

// Its error handler takes note and returns.
struct OpenFile {
  explicit OpenFile(int mode = MPI_MODE_RDWR) {
    CHECK(MPI_File_open(MPI_COMM_WORLD, kPath, mode, MPI_INFO_NULL, &handle) == MPI_SUCCESS);
    MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
    MPI_File_create_errhandler(take_note, &handler);
    MPI_File_set_errhandler(handle, handler);
    MPI_Errhandler_free(&handler);
  }
  ~OpenFile() {
    MPI_File_close(&handle);
    CHECK(std::exchange(handled_class, MPI_SUCCESS) == MPI_SUCCESS);
  }
  OpenFile(const OpenFile&) = delete;
  OpenFile& operator=(const OpenFile&) = delete;

  static void take_note(MPI_File*, int* code, ...) { handled_class = error_class(*code); }

  MPI_Offset position() const {
    MPI_Offset etypes = -1;
    MPI_File_get_position(handle, &etypes);
    return etypes;
  }

  MPI_File handle = MPI_FILE_NULL;
};

// After a header, the ranks have `block` ints each in turn, and then `gap` ints are nobody's.
struct Pattern {
  int block;
  int blocks;
  int gap = 0;
  int idle_rank = -1;

  int cycle() const { return size_of() * block + gap; }
  int ints(int rank = rank_in()) const { return rank == idle_rank ? 0 : block * blocks; }
  int file_ints() const { return kHeaderInts + blocks * cycle(); }

  // Each int's value is its place in the file.
  Ints values(int rank = rank_in()) const {
    Ints made(ints(rank));
    for (int i = 0, step = cycle(); i < std::ssize(made); ++i) {
      made[i] = kHeaderInts + i / block * step + rank * block + i % block;
    }
    return made;
  }

  Ints written() const {
    Ints file(file_ints(), kOld);
    for (int rank = 0; rank < size_of(); ++rank) {
      for (const int place : values(rank)) file[place] = place;
    }
    return file;
  }

  void set_view(const OpenFile& file, const char* representation = "native") const {
    const int size = cycle();
    const int start = rank_in() * block;
    MPI_Datatype type = MPI_DATATYPE_NULL;
    MPI_Type_create_subarray(1, &size, &block, &start, MPI_ORDER_C, MPI_INT, &type);
    MPI_Type_commit(&type);
    MPI_File_set_view(file.handle, 4L * kHeaderInts, MPI_INT, type, representation, MPI_INFO_NULL);
    MPI_Type_free(&type);
  }
};

enum class Form { blocking, nonblocking, split, large_count };
constexpr Form kForms[] = {Form::blocking, Form::nonblocking, Form::split, Form::large_count};
constexpr MPI_Offset kAtPointer = -1;

#if HEAR_HAS_MPI_File_write_all_c
#define LARGE(name) name##_c
#else
#define LARGE(name) name
#endif

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are parts of names.
#define IN_FORM(name, ...)                                                                   \
  switch (form) {                                                                            \
    case Form::nonblocking:                                                                  \
      MPI_File_i##name(file.handle, __VA_ARGS__, &request);                                  \
      MPI_Wait(&request, &status);                                                           \
      break;                                                                                 \
    case Form::split:                                                                        \
      MPI_File_##name##_begin(file.handle, __VA_ARGS__);                                     \
      MPI_File_##name##_end(file.handle, data, &status);                                     \
      break;                                                                                 \
    default:                                                                                 \
      if (form == Form::blocking) MPI_File_##name(file.handle, __VA_ARGS__, &status);        \
      if (form != Form::blocking) LARGE(MPI_File_##name)(file.handle, __VA_ARGS__, &status); \
  }
// NOLINTEND(bugprone-macro-parentheses)

int ints_in(const MPI_Status& status) {
  int ints = -1;
  MPI_Get_count(&status, MPI_INT, &ints);
  return ints;
}

// These return the count in the status.
int write_all(const OpenFile& file, Form form, MPI_Offset offset, const int* data, int count,
              MPI_Datatype type = MPI_INT) {
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Status status{};
  if (offset == kAtPointer) IN_FORM(write_all, data, count, type)
  if (offset != kAtPointer) IN_FORM(write_at_all, offset, data, count, type)
  return ints_in(status);
}

int read_all(const OpenFile& file, Form form, MPI_Offset offset, int* data, int count,
             MPI_Datatype type = MPI_INT) {
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Status status{};
  if (offset == kAtPointer) IN_FORM(read_all, data, count, type)
  if (offset != kAtPointer) IN_FORM(read_at_all, offset, data, count, type)
  return ints_in(status);
}

// The first part goes at the file pointer. The rest goes at an offset, from every other int.
void round_trip(const Pattern& pattern, Form form, void (*prepare)(const OpenFile&) = nullptr) {
  lay_down(Ints(pattern.file_ints(), kOld));
  const OpenFile file;
  pattern.set_view(file);
  if (prepare != nullptr) prepare(file);
  const Ints values = pattern.values();
  const int first = pattern.ints() / 3;
  const int rest = pattern.ints() - first;
  Ints spread(2 * static_cast<std::size_t>(rest));
  for (std::size_t i = 0; i < spread.size(); i += 2) spread[i] = values[first + i / 2];
  MPI_Datatype every_other = MPI_DATATYPE_NULL;
  MPI_Type_create_resized(MPI_INT, 0, 8, &every_other);
  MPI_Type_commit(&every_other);

  CHECK(write_all(file, form, kAtPointer, values.data(), first) == first);
  CHECK(write_all(file, form, first, spread.data(), rest, every_other) == rest);
  CHECK(file.position() == first);
  if (prepare == nullptr) CHECK(on_disk() == pattern.written());

  Ints head(first);
  Ints tail(spread.size());
  CHECK(read_all(file, form, 0, head.data(), first) == first);
  CHECK(read_all(file, form, kAtPointer, tail.data(), rest, every_other) == rest);
  CHECK(file.position() == pattern.ints());
  CHECK(head == Ints(values.begin(), values.begin() + first) && tail == spread);
  MPI_Type_free(&every_other);
}

// Rank r has r blocks of `block` ints in each of three calls, after one int of rank 0's.
void ordered_round_trip(int mode, int block) {
  lay_down({});
  const int ints = rank_in() * block;
  const int per_call = size_of() * (size_of() - 1) / 2 * block;
  const auto values = [&](int call) {
    Ints made(ints);
    std::iota(made.begin(), made.end(), 1 + call * per_call + (rank_in() - 1) * ints / 2);
    return made;
  };
  MPI_Status statuses[3] = {};
  int zero = 0;
  {
    const OpenFile file(MPI_MODE_WRONLY | mode);
    const Ints last = values(2);
    if (rank_in() == 0) MPI_File_write_shared(file.handle, &zero, 1, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_write_ordered(file.handle, values(0).data(), ints, MPI_INT, &statuses[0]);
    LARGE(MPI_File_write_ordered)(file.handle, values(1).data(), ints, MPI_INT, &statuses[1]);
    MPI_File_write_ordered_begin(file.handle, last.data(), ints, MPI_INT);
    MPI_File_write_ordered_end(file.handle, last.data(), &statuses[2]);
    for (const MPI_Status& status : statuses) CHECK(ints_in(status) == ints);
  }
  Ints expected(1 + 3 * per_call);
  std::iota(expected.begin(), expected.end(), 0);
  CHECK(on_disk() == expected);

  const OpenFile file(MPI_MODE_RDONLY | mode);
  if (mode == 0) MPI_File_set_view(file.handle, 0, MPI_INT, MPI_INT, "native", MPI_INFO_NULL);
  std::vector<Ints> read(3, Ints(ints));
  if (rank_in() == 0) MPI_File_read_shared(file.handle, &zero, 1, MPI_INT, MPI_STATUS_IGNORE);
  MPI_File_read_ordered(file.handle, read[0].data(), ints, MPI_INT, &statuses[0]);
  LARGE(MPI_File_read_ordered)(file.handle, read[1].data(), ints, MPI_INT, &statuses[1]);
  MPI_File_read_ordered_begin(file.handle, read[2].data(), ints, MPI_INT);
  MPI_File_read_ordered_end(file.handle, read[2].data(), &statuses[2]);
  for (int call = 0; call < 3; ++call) {
    CHECK(read[call] == values(call) && ints_in(statuses[call]) == ints);
  }
  if (mode != 0) return;
  MPI_Offset pointer = -1;
  MPI_File_get_position_shared(file.handle, &pointer);
  CHECK(pointer == std::ssize(expected));
}

}  // namespace

CASE(io_contiguous_views) {
  for (const Form form : kForms) round_trip({.block = 1000, .blocks = 1}, form);
}

CASE(io_coarse_views) {
  for (const Form form : kForms) round_trip({.block = 30'000, .blocks = 5, .gap = 1}, form);
}

CASE(io_fine_views) {
  for (const Form form : kForms) {
    round_trip({.block = 1, .blocks = 50}, form);
    round_trip({.block = 5, .blocks = 300, .gap = 2, .idle_rank = 1}, form);
  }
  // Several rounds of stripes, which cut blocks.
  round_trip({.block = 37, .blocks = 13'000}, Form::blocking);
  round_trip({.block = 301, .blocks = 1500, .gap = 1}, Form::nonblocking);
}

// In atomic mode, or once the name leads elsewhere, the library places the bytes.
CASE(io_left_to_the_library) {
  const Pattern pattern{.block = 3, .blocks = 40, .gap = 1};
  for (const Form form : {Form::blocking, Form::nonblocking}) {
    round_trip(pattern, form, [](const OpenFile& file) { MPI_File_set_atomicity(file.handle, 1); });
    CHECK(on_disk() == pattern.written());
    round_trip(pattern, form, [](const OpenFile&) {
      MPI_Barrier(MPI_COMM_WORLD);
      if (rank_in() == 0) CHECK(rename(kPath, "renamed") == 0);
      lay_down({kOld});
    });
    CHECK(on_disk("renamed") == pattern.written() && on_disk() == Ints{kOld});
  }
}

// Rank 0's contiguous piece lies in a gap of the others' views.
CASE(io_mixed_views) {
  const Pattern pattern{.block = 2, .blocks = 500};
  lay_down(Ints(pattern.file_ints(), kOld));
  const OpenFile file;
  pattern.set_view(file);
  const Ints values = pattern.values();
  const int first = rank_in() == 0 ? 500 : 0;
  write_all(file, Form::blocking, first, &values[first], rank_in() == 0 ? 2 : pattern.ints());
  Ints expected = Pattern{.block = 2, .blocks = 500, .idle_rank = 0}.written();
  for (const int i : {500, 501}) expected[pattern.values(0)[i]] = pattern.values(0)[i];
  CHECK(on_disk() == expected);
}

// Runs of random length go to random ranks, or to none. Then all ranks read rank 0's.
CASE(io_irregular_views) {
  std::minstd_rand random(1);
  std::vector<Ints> places(size_of() + 1);
  Ints expected(700'000, kOld);
  for (int place = 0; place < std::ssize(expected) - 100;) {
    Ints& owned = places[random() % places.size()];
    for (auto left = 1 + random() % 100; left > 0; --left) owned.push_back(place++);
  }
  lay_down(expected);
  for (int rank = 0; rank < size_of(); ++rank) {
    for (const int place : places[rank]) expected[place] = place;
  }
  const OpenFile file;
  const auto view = [&](const Ints& ints) {
    const int count = static_cast<int>(ints.size());
    MPI_Datatype type = MPI_DATATYPE_NULL;
    MPI_Type_create_indexed_block(count, 1, ints.data(), MPI_INT, &type);
    MPI_Type_commit(&type);
    MPI_File_set_view(file.handle, 0, MPI_INT, type, "native", MPI_INFO_NULL);
    MPI_Type_free(&type);
    return count;
  };
  write_all(file, Form::blocking, 0, places[rank_in()].data(), view(places[rank_in()]));
  CHECK(on_disk() == expected);
  Ints read(places[0].size());
  read_all(file, Form::nonblocking, 0, read.data(), view(places[0]));
  CHECK(read == places[0]);
}

// Rank 0 receives a message that rank 1 sends only once its accesses have ended.
CASE(io_in_the_background) {
  const Pattern pattern{.block = 4, .blocks = 2000};
  lay_down(Ints(pattern.file_ints(), kOld));
  const OpenFile file;
  pattern.set_view(file);
  const Ints values = pattern.values();
  const int half = pattern.ints() / 2;
  MPI_Request requests[2];
  if (rank_in() == 1) CHECK(receives_payload(8, 0, 1));
  MPI_File_iwrite_all(file.handle, values.data(), half, MPI_INT, &requests[0]);
  MPI_File_iwrite_all(file.handle, &values[half], half, MPI_INT, &requests[1]);
  if (rank_in() == 0) {
    send_payload(8, 1, 1);
    CHECK(receives_payload(8, 1, 2));
  }
  MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
  if (rank_in() == 1) send_payload(8, 0, 2);
  CHECK(MPI_File_sync(file.handle) == MPI_SUCCESS);
  CHECK(on_disk() == pattern.written());
}

CASE(io_past_the_end) {
  const Pattern pattern{.block = 2, .blocks = 100};
  Ints whole = pattern.written();
  whole.resize(kHeaderInts + 10 * pattern.cycle() + 1);
  lay_down(whole);
  const OpenFile file(MPI_MODE_RDONLY);
  pattern.set_view(file);
  const int there = rank_in() == 0 ? 21 : 20;
  Ints expected = pattern.values();
  std::fill(expected.begin() + there, expected.end(), 0);
  Ints data(pattern.ints());
  CHECK(read_all(file, Form::blocking, 0, data.data(), pattern.ints()) == there);
  CHECK(data == expected);
  CHECK(read_all(file, Form::nonblocking, 50, data.data(), pattern.ints()) == 0);
}

CASE(io_ordered) {
  ordered_round_trip(0, 5);
  ordered_round_trip(0, 20'000);
}

CASE(io_sequential) {
  ordered_round_trip(MPI_MODE_SEQUENTIAL, 5);
}

CASE(io_mistakes) {
  lay_down({1, 2});
  int data = 0;
  MPI_Status status;
  MPI_Request request = MPI_REQUEST_NULL;
  {
    const OpenFile file(MPI_MODE_WRONLY);
    CHECK(refused(MPI_File_read_all(file.handle, &data, 1, MPI_INT, &status), MPI_ERR_ACCESS));
  }
  const OpenFile opened(MPI_MODE_RDONLY);
  MPI_File file = opened.handle;
  CHECK(refused(MPI_File_write_all(file, &data, 1, MPI_INT, &status), MPI_ERR_READ_ONLY));
  CHECK(refused(MPI_File_read_at_all(file, -1, &data, 1, MPI_INT, &status), MPI_ERR_ARG));
  CHECK(refused(MPI_File_read_ordered(file, &data, 1, MPI_DATATYPE_NULL, &status), MPI_ERR_TYPE));
  if (rank_in() == 0) {
    CHECK(refused(MPI_File_iread_all(file, &data, -1, MPI_INT, &request), MPI_ERR_COUNT));
  }
  CHECK(error_class(MPI_File_read_all(MPI_FILE_NULL, &data, 1, MPI_INT, &status)) == MPI_ERR_FILE);
  MPI_File_read_all_begin(file, &data, 1, MPI_INT);
  const int second = MPI_File_read_all_begin(file, &data, 1, MPI_INT);
  CHECK(second != MPI_SUCCESS && refused(second, error_class(second)));
  MPI_File_read_all_end(file, &data, &status);
  CHECK(data == 1);
}

// Only rank 0 writes the one stripe, and it may not make the file that long.
CASE(io_failure_reaches_all_ranks) {
  const Pattern pattern{.block = 2, .blocks = 1000};
  lay_down({});
  const OpenFile file;
  pattern.set_view(file);
  rlimit before{};
  getrlimit(RLIMIT_FSIZE, &before);
  const rlimit small{1000, before.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  if (rank_in() == 0) setrlimit(RLIMIT_FSIZE, &small);
  const int result = MPI_File_write_all(file.handle, pattern.values().data(), pattern.ints(),
                                        MPI_INT, MPI_STATUS_IGNORE);
  setrlimit(RLIMIT_FSIZE, &before);
  static_cast<void>(std::signal(SIGXFSZ, handler));
  CHECK(refused(result, MPI_ERR_IO));
}

// For a capture: text in every form of call, and then the calls that only manage a file.
CASE(io_markers) {
  const Pattern pattern{.block = 16, .blocks = 2000};
  lay_down({});
  const OpenFile file;
  pattern.set_view(file);
  Ints text(pattern.ints());
  for (std::size_t i = 0; i < 4 * text.size(); ++i) {
    reinterpret_cast<char*>(text.data())[i] = "MarkInFile......"[i % 16];
  }
  for (const Form form : kForms) {
    Ints read(text.size());
    write_all(file, form, 0, text.data(), pattern.ints());
    MPI_File_sync(file.handle);
    read_all(file, form, 0, read.data(), pattern.ints());
    CHECK(read == text);
  }
  MPI_File_write_ordered(file.handle, text.data(), 64, MPI_INT, MPI_STATUS_IGNORE);
  MPI_File_read_ordered(file.handle, text.data(), 64, MPI_INT, MPI_STATUS_IGNORE);
  MPI_File_set_size(file.handle, 100'000);
  MPI_File_preallocate(file.handle, 200'000);
}

// For a spy that alters rank 1's first chopped message, which is its data for the one stripe.
CASE(io_tampered_write) {
  const Pattern pattern{.block = 64, .blocks = 2000};
  lay_down(Ints(pattern.file_ints(), kOld));
  const OpenFile file;
  pattern.set_view(file);
  const int result = MPI_File_write_all(file.handle, pattern.values().data(), pattern.ints(),
                                        MPI_INT, MPI_STATUS_IGNORE);
  CHECK(refused(result, MPI_ERR_OTHER));
  CHECK(on_disk() == Pattern{.block = 64, .blocks = 2000, .idle_rank = 1}.written());
}

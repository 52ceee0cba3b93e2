// One rank's file: lines of words, which docs/recording.md describes. It knows no MPI, and has no
// lock.
#pragma once

#include <charconv>
#include <concepts>
#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>

namespace hear::shim::record {

// Each of these adds a word to a line.
inline void append(std::string& line, std::string_view word) {
  line.append(1, ' ').append(word);
}

void append(std::string& line, std::integral auto number) {
  char digits[24];
  append(line, std::string_view(digits, std::to_chars(digits, std::end(digits), number).ptr));
}

std::string words(std::string_view first, const auto&... rest) {
  std::string line(first);
  (append(line, rest), ...);
  return line;
}

// Such as "0-3,8-14/2,5": runs of a first rank, a last one and a stride.
std::string rank_list(std::span<const int> ranks);

class RankFile {
 public:
  RankFile() = default;
  RankFile(const RankFile&) = delete;
  RankFile& operator=(const RankFile&) = delete;

  // Makes the folder and a new file in it, and writes the first line at once.
  void open(const std::filesystem::path& folder, const std::string& id, int rank, int ranks);

  // Only adds to the buffer. A file that is not open takes nothing.
  void add(std::string_view first, const auto&... rest) {
    if (descriptor_ < 0) return;
    buffer_ += first;
    (append(buffer_, rest), ...);
    buffer_ += '\n';
    ++lines_;
  }

  void write_if_full() {
    if (buffer_.size() >= kBufferBytes) write();
  }

  // Adds the last line, without which a reader takes the file to be cut off.
  void finish();

  // Why the file was given up, once. It is empty otherwise.
  std::string take_failure();

 private:
  static constexpr std::size_t kBufferBytes = std::size_t{256} << 10;

  void write();
  void fail(const std::string& reason);

  std::filesystem::path path_;
  int descriptor_ = -1;
  std::string buffer_;
  std::uint64_t lines_ = 0;
  std::string failure_;
};

}  // namespace hear::shim::record

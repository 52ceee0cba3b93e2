#include "record/rank_file.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>
#include <utility>

namespace hear::shim::record {
namespace {

constexpr int kFormat = 1;

std::string last_error() {
  return std::generic_category().message(errno);
}

}  // namespace

std::string rank_list(std::span<const int> ranks) {
  std::string list;
  for (std::size_t first = 0, last = 0; first < ranks.size(); first = ++last) {
    const int stride = first + 1 < ranks.size() ? ranks[first + 1] - ranks[first] : 0;
    while (stride > 0 && last + 1 < ranks.size() && ranks[last + 1] - ranks[last] == stride) ++last;
    list.append(first > 0 ? "," : "").append(std::to_string(ranks[first]));
    if (last > first) list.append("-").append(std::to_string(ranks[last]));
    if (stride > 1) list.append("/").append(std::to_string(stride));
  }
  return list;
}

void RankFile::open(const std::filesystem::path& folder, const std::string& id, int rank,
                    int ranks) {
  path_ = folder / ("rank-" + std::to_string(rank) + ".txt");
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) return fail(error.message());
  descriptor_ = ::open(path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (descriptor_ < 0) return fail(last_error());
  add("hear-recording", kFormat, "job", id, "rank", rank, "of", ranks);
  write();
}

void RankFile::finish() {
  const std::uint64_t earlier_lines = lines_;
  add("end", earlier_lines);
  write();
  if (descriptor_ >= 0 && ::close(std::exchange(descriptor_, -1)) != 0) fail(last_error());
}

std::string RankFile::take_failure() {
  return std::exchange(failure_, {});
}

void RankFile::write() {
  for (std::string_view rest = buffer_; descriptor_ >= 0 && !rest.empty();) {
    const ssize_t written = ::write(descriptor_, rest.data(), rest.size());
    if (written >= 0) {
      rest.remove_prefix(written);
    } else if (errno != EINTR) {
      fail(last_error());
    }
  }
  buffer_.clear();
}

void RankFile::fail(const std::string& reason) {
  failure_ = "cannot write " + path_.string() + ": " + reason;
  if (descriptor_ >= 0) ::close(std::exchange(descriptor_, -1));
}

}  // namespace hear::shim::record

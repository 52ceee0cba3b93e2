#include "io/descriptor.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <string_view>

#include "base/real.hpp"

namespace hear::shim {
namespace {

int class_of(int error) {
  switch (error) {
    case ENOSPC: return MPI_ERR_NO_SPACE;
    case EDQUOT: return MPI_ERR_QUOTA;
    case EROFS: return MPI_ERR_READ_ONLY;
    case EACCES: return MPI_ERR_ACCESS;
    default: return MPI_ERR_IO;
  }
}

// The path in an MPI file name, without a prefix such as "nfs:". Empty if the prefix names a file
// system that may not be POSIX.
std::string path_in(const std::string& name) {
  const std::size_t colon = name.find(':');
  if (colon == std::string::npos) return name;
  for (const std::string_view system : {"ufs", "nfs", "lustre", "gpfs", "xfs", "panfs"}) {
    if (name.compare(0, colon, system) == 0) return name.substr(colon + 1);
  }
  return name.find('/') < colon ? name : "";
}

}  // namespace

Descriptor::Descriptor(const std::string& name, int access_mode) : access_mode_(access_mode) {
  struct stat facts{};
  // Open MPI takes a prefix for part of the name, so the library may have opened either file.
  if (path_in(name) != name && stat(name.c_str(), &facts) == 0) return;
  std::error_code ignored;
  path_ = std::filesystem::absolute(path_in(name), ignored);
  if (stat(path_.c_str(), &facts) == 0 && S_ISREG(facts.st_mode)) {
    identity_.emplace(facts.st_dev, facts.st_ino);
  }
}

bool Descriptor::open() {
  std::call_once(opened_, [this] {
    if (!identity_) return;
    const bool only_reads = (access_mode_ & MPI_MODE_RDONLY) != 0;
    number_ = ::open(path_.c_str(), (only_reads ? O_RDONLY : O_RDWR) | O_CLOEXEC);
    if (number_ < 0 && (access_mode_ & MPI_MODE_WRONLY) != 0) {
      number_ = ::open(path_.c_str(), O_WRONLY | O_CLOEXEC);
      is_readable_ = false;
    }
    struct stat facts{};
    if (fstat(number_, &facts) != 0 || std::pair(facts.st_dev, facts.st_ino) != *identity_) close();
  });
  return number_ >= 0;
}

int Descriptor::sync() const {
  const bool may_have_written = number_ >= 0 && (access_mode_ & MPI_MODE_RDONLY) == 0;
  return may_have_written && fsync(number_) != 0 ? class_of(errno) : MPI_SUCCESS;
}

int Descriptor::close() {
  return number_ >= 0 && ::close(std::exchange(number_, -1)) != 0 ? class_of(errno) : MPI_SUCCESS;
}

std::optional<off_t> Descriptor::size() const {
  struct stat facts{};
  return fstat(number_, &facts) == 0 ? std::optional(facts.st_size) : std::nullopt;
}

int Descriptor::read(off_t offset, std::span<std::byte> data) const {
  while (!data.empty()) {
    const ssize_t got = pread(number_, data.data(), data.size(), offset);
    if (got == 0) break;
    if (got < 0 && errno == EINTR) continue;
    if (got < 0) return class_of(errno);
    offset += got;
    data = data.subspan(static_cast<std::size_t>(got));
  }
  std::ranges::fill(data, std::byte{});
  return MPI_SUCCESS;
}

int Descriptor::write(off_t offset, std::span<const std::byte> data) const {
  while (!data.empty()) {
    const ssize_t put = pwrite(number_, data.data(), data.size(), offset);
    if (put < 0 && errno == EINTR) continue;
    if (put <= 0) return put < 0 ? class_of(errno) : MPI_ERR_IO;
    offset += put;
    data = data.subspan(static_cast<std::size_t>(put));
  }
  return MPI_SUCCESS;
}

Descriptor::Lock::Lock(Descriptor& file, off_t offset, std::size_t bytes, bool for_writing)
    : file_(file),
      threads_(file.mutex_),
      offset_(offset),
      bytes_(bytes),
      is_held_(set(for_writing ? F_WRLCK : F_RDLCK)) {}

Descriptor::Lock::~Lock() {
  if (is_held_) set(F_UNLCK);
}

bool Descriptor::Lock::set(short type) const {
  struct flock range{};
  range.l_type = type;
  range.l_whence = SEEK_SET;
  range.l_start = offset_;
  range.l_len = static_cast<off_t>(bytes_);
  // A lock of the descriptor, and not of the process, also excludes the library's own.
  while (fcntl(file_.number_, F_OFD_SETLKW, &range) != 0) {
    if (errno != EINTR) return false;
  }
  return true;
}

}  // namespace hear::shim

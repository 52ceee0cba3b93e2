#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstddef>
#include <stdexcept>
#include <string>
#include <system_error>
#include <utility>

namespace hear::sim {

// A file that is read or written at offsets.
class File {
 public:
  File(std::string path, int flags)
      : path_(std::move(path)), descriptor_(open(path_.c_str(), flags | O_CLOEXEC, 0600)) {
    if (descriptor_ < 0) throw std::system_error(errno, std::generic_category(), path_);
  }
  ~File() { close(descriptor_); }
  File(const File&) = delete;
  File& operator=(const File&) = delete;

  void read(std::size_t offset, std::byte* data, std::size_t bytes) const {
    transfer(pread, offset, data, bytes);
  }
  void write(std::size_t offset, const std::byte* data, std::size_t bytes) const {
    transfer(pwrite, offset, data, bytes);
  }

 private:
  void transfer(auto call, std::size_t offset, auto* data, std::size_t bytes) const {
    for (std::size_t done = 0; done < bytes;) {
      const ssize_t moved =
          call(descriptor_, data + done, bytes - done, static_cast<off_t>(offset + done));
      if (moved < 0) throw std::system_error(errno, std::generic_category(), path_);
      if (moved == 0) throw std::runtime_error(path_ + " ends too early");
      done += static_cast<std::size_t>(moved);
    }
  }

  std::string path_;
  int descriptor_;
};

}  // namespace hear::sim

// The shim's own POSIX descriptor for a file that the library has open. The library's handle would
// not do: it reaches only this rank's view, and ROMIO may call the shim while it holds the lock
// that its other calls need.
#pragma once

#include <sys/types.h>

#include <cstddef>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <utility>

namespace hear::shim {

// Functions that return an int return MPI_SUCCESS or an error class. Threads may share one.
class Descriptor {
 public:
  // Notes which file has this name now. `access_mode` is that of MPI_File_open.
  Descriptor(const std::string& name, int access_mode);
  ~Descriptor() { close(); }
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;

  // Tries once. False unless the name still leads to the same regular file.
  bool open();
  // `sync` and `close` do nothing unless the descriptor is open.
  int sync() const;
  int close();

  std::optional<off_t> size() const;
  // What lies past the end of the file reads as zeros.
  int read(off_t offset, std::span<std::byte> data) const;
  int write(off_t offset, std::span<const std::byte> data) const;

  // Keeps out others who lock these bytes, as the libraries do when they rewrite the gaps in a
  // view. It also makes an NFS client bring its cache up to date.
  class Lock {
   public:
    Lock(Descriptor& file, off_t offset, std::size_t bytes, bool for_writing);
    ~Lock();
    Lock(const Lock&) = delete;
    Lock& operator=(const Lock&) = delete;

    // False if the file system has no locks, or the file cannot be read.
    bool allows_rewriting() const { return is_held_ && file_.is_readable_; }

   private:
    bool set(short type) const;

    const Descriptor& file_;
    std::lock_guard<std::mutex> threads_;  // the kernel's lock does not exclude other threads
    off_t offset_;
    std::size_t bytes_;
    bool is_held_;
  };

 private:
  std::string path_;
  std::optional<std::pair<dev_t, ino_t>> identity_;
  int access_mode_;
  std::once_flag opened_;
  int number_ = -1;
  bool is_readable_ = true;
  std::mutex mutex_;
};

}  // namespace hear::shim

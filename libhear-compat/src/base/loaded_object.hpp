// The executable or a shared library, as the loader has mapped it: the MPI functions that it
// exports, and the places where the loader writes the addresses of those that it uses.
#pragma once

#include <link.h>

#include <cstdint>
#include <functional>
#include <span>
#include <string_view>
#include <vector>

namespace hear::shim {

// Begins with MPI_, MPIX_, PMPI_ or PMPIX_.
bool is_mpi_name(std::string_view name);

class LoadedObject {
 public:
  struct Export {
    std::string_view name;
    std::uintptr_t address;
    ElfW(Sym) * symbol;
  };

  struct Reference {
    std::string_view name;
    std::uintptr_t* slot;
  };

  explicit LoadedObject(const dl_phdr_info& mapped);

  // Empty for the executable.
  std::string_view path() const { return path_; }
  // Differs among the objects that are loaded at one time.
  const void* identity() const { return segments_.data(); }
  bool contains(std::uintptr_t address) const { return segment_of(address) != nullptr; }

  std::vector<Export> mpi_exports() const;
  std::vector<Reference> references(bool (*is_wanted)(std::string_view name)) const;

  // `redirect` and `bind` change this process's copy of the object, and throw if the system forbids
  // that. After `redirect`, every lookup that finds the export, by the loader or by dlsym, yields
  // `target`.
  void redirect(const Export& function, std::uintptr_t target) const;
  void bind(const Reference& reference, std::uintptr_t target) const;

 private:
  const ElfW(Phdr) * segment_of(std::uintptr_t address) const;
  std::size_t symbol_count() const;
  void overwrite(void* place, std::span<const std::byte> bytes) const;

  std::string_view path_;
  std::uintptr_t base_;
  std::span<const ElfW(Phdr)> segments_;
  ElfW(Sym) * symbols_ = nullptr;
  const char* names_ = nullptr;
  const std::uint32_t* hash_ = nullptr;
  const std::uint32_t* gnu_hash_ = nullptr;
  std::span<const ElfW(Rela)> data_relocations_;
  std::span<const ElfW(Rela)> call_relocations_;
};

// How many objects the process has loaded and unloaded so far.
struct LoadCounts {
  std::uint64_t loads = 0;
  std::uint64_t unloads = 0;
  bool operator==(const LoadCounts&) const = default;
};

// Holds the loader's lock on its list of objects while `work` runs, so that none goes away and no
// other thread is in here. `work` must not throw, or call dlopen or dlsym.
void with_loader_locked(const std::function<void(LoadCounts)>& work);

// In the order of loading, the executable first. Call it with the loader locked.
std::vector<LoadedObject> loaded_objects();

}  // namespace hear::shim

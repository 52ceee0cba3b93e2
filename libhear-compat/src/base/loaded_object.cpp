#include "base/loaded_object.hpp"

#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <string>
#include <system_error>

namespace hear::shim {
namespace {

template <typename Type>
Type* at(std::uintptr_t address) {
  return reinterpret_cast<Type*>(address);  // NOLINT(performance-no-int-to-ptr)
}

std::uintptr_t page_start(std::uintptr_t address) {
  return address - address % static_cast<std::uintptr_t>(getpagesize());
}

}  // namespace

bool is_mpi_name(std::string_view name) {
  if (name.starts_with('P')) name.remove_prefix(1);
  return name.starts_with("MPI_") || name.starts_with("MPIX_");
}

LoadedObject::LoadedObject(const dl_phdr_info& mapped)
    : path_(mapped.dlpi_name),
      base_(mapped.dlpi_addr),
      segments_(mapped.dlpi_phdr, mapped.dlpi_phnum) {
  const auto dynamic = std::ranges::find(segments_, PT_DYNAMIC, &ElfW(Phdr)::p_type);
  if (dynamic == segments_.end()) return;
  const auto value = [&](ElfW(Sxword) tag) -> std::uintptr_t {
    for (auto* entry = at<ElfW(Dyn)>(base_ + dynamic->p_vaddr); entry->d_tag != DT_NULL; ++entry) {
      if (entry->d_tag == tag) return entry->d_un.d_val;
    }
    return 0;
  };
  // The loader has added the base to these, unless the dynamic section is read-only.
  const auto address = [&](ElfW(Sxword) tag) {
    const std::uintptr_t stated = value(tag);
    return stated == 0 || contains(stated) ? stated : base_ + stated;
  };
  symbols_ = at<ElfW(Sym)>(address(DT_SYMTAB));
  names_ = at<char>(address(DT_STRTAB));
  hash_ = at<std::uint32_t>(address(DT_HASH));
  gnu_hash_ = at<std::uint32_t>(address(DT_GNU_HASH));
  data_relocations_ = {at<ElfW(Rela)>(address(DT_RELA)), value(DT_RELASZ) / sizeof(ElfW(Rela))};
  call_relocations_ = {at<ElfW(Rela)>(address(DT_JMPREL)), value(DT_PLTRELSZ) / sizeof(ElfW(Rela))};
}

const ElfW(Phdr) * LoadedObject::segment_of(std::uintptr_t address) const {
  const auto found = std::ranges::find_if(segments_, [&](const ElfW(Phdr) & segment) {
    return segment.p_type == PT_LOAD && address - (base_ + segment.p_vaddr) < segment.p_memsz;
  });
  return found != segments_.end() ? &*found : nullptr;
}

// ELF states the number of symbols only through the hash tables. In GNU's table, the last symbol
// ends the chain of the last bucket.
std::size_t LoadedObject::symbol_count() const {
  if (gnu_hash_ == nullptr) return hash_ != nullptr ? hash_[1] : 0;
  const std::uint32_t first_hashed = gnu_hash_[1];
  const std::size_t filter_words = gnu_hash_[2] * (sizeof(ElfW(Addr)) / sizeof(std::uint32_t));
  const std::span buckets(gnu_hash_ + 4 + filter_words, gnu_hash_[0]);
  std::uint32_t last = buckets.empty() ? 0 : std::ranges::max(buckets);
  if (last == 0) return 0;
  const std::uint32_t* chains = buckets.data() + buckets.size();
  while (chains[last - first_hashed] % 2 == 0) ++last;
  return last + 1;
}

std::vector<LoadedObject::Export> LoadedObject::mpi_exports() const {
  std::vector<Export> exports;
  for (ElfW(Sym) & symbol : std::span(symbols_, symbol_count())) {
    const int type = ELF64_ST_TYPE(symbol.st_info);
    if (symbol.st_shndx == SHN_UNDEF || (type != STT_FUNC && type != STT_GNU_IFUNC)) continue;
    const std::string_view name = names_ + symbol.st_name;
    if (!is_mpi_name(name)) continue;
    std::uintptr_t address = base_ + symbol.st_value;
    if (type == STT_GNU_IFUNC) {
      address = at<std::uintptr_t(unsigned long)>(address)(getauxval(AT_HWCAP));
    }
    exports.push_back({name, address, &symbol});
  }
  return exports;
}

std::vector<LoadedObject::Reference> LoadedObject::references(
    bool (*is_wanted)(std::string_view name)) const {
  std::vector<Reference> found;
  for (const auto relocations : {data_relocations_, call_relocations_}) {
    for (const ElfW(Rela) & relocation : relocations) {
      const std::size_t index = ELF64_R_SYM(relocation.r_info);
      if (index == STN_UNDEF) continue;
      const std::string_view name = names_ + symbols_[index].st_name;
      if (is_wanted(name)) found.push_back({name, at<std::uintptr_t>(base_ + relocation.r_offset)});
    }
  }
  return found;
}

// The loader adds the base to a symbol's value modulo 2^64, so the value can name any address.
void LoadedObject::redirect(const Export& function, std::uintptr_t target) const {
  ElfW(Sym) changed = *function.symbol;
  changed.st_value = target - base_;
  changed.st_info = ELF64_ST_INFO(ELF64_ST_BIND(changed.st_info), STT_FUNC);
  overwrite(function.symbol, std::as_bytes(std::span(&changed, 1)));
}

void LoadedObject::bind(const Reference& reference, std::uintptr_t target) const {
  overwrite(reference.slot, std::as_bytes(std::span(&target, 1)));
}

// Writes one word at a time, because no word straddles two pages, whose protections might differ.
void LoadedObject::overwrite(void* place, std::span<const std::byte> bytes) const {
  const auto relro = std::ranges::find(segments_, PT_GNU_RELRO, &ElfW(Phdr)::p_type);
  for (std::size_t done = 0; done < bytes.size(); done += sizeof(std::uintptr_t)) {
    const std::uintptr_t word = reinterpret_cast<std::uintptr_t>(place) + done;
    if (std::memcmp(at<void>(word), &bytes[done], sizeof(word)) == 0) continue;
    const ElfW(Word) flags = segment_of(word)->p_flags;
    // The loader makes the whole pages of this range read-only once it has bound them.
    const bool in_relro = relro != segments_.end() && word >= page_start(base_ + relro->p_vaddr) &&
                          word < page_start(base_ + relro->p_vaddr + relro->p_memsz);
    const bool read_only = (flags & PF_W) == 0 || in_relro;
    const auto protect = [&](int extra) {
      const int usual = PROT_READ | ((flags & PF_X) != 0 ? PROT_EXEC : 0);
      if (read_only && mprotect(at<void>(page_start(word)), sizeof(word), usual | extra) != 0) {
        throw std::system_error(errno, std::generic_category(),
                                "cannot change the symbols of " + std::string(path_));
      }
    };
    protect(PROT_WRITE);
    std::memcpy(at<void>(word), &bytes[done], sizeof(word));
    protect(0);
  }
}

void with_loader_locked(const std::function<void(LoadCounts)>& work) {
  dl_iterate_phdr(
      [](dl_phdr_info* first, std::size_t, void* callback) {
        (*static_cast<std::function<void(LoadCounts)>*>(callback))(
            {first->dlpi_adds, first->dlpi_subs});
        return 1;
      },
      const_cast<std::function<void(LoadCounts)>*>(&work));
}

std::vector<LoadedObject> loaded_objects() {
  std::vector<LoadedObject> objects;
  dl_iterate_phdr(
      [](dl_phdr_info* mapped, std::size_t, void* list) {
        static_cast<std::vector<LoadedObject>*>(list)->emplace_back(*mapped);
        return 0;
      },
      &objects);
  return objects;
}

}  // namespace hear::shim

#include "datatype/typemap_cache.hpp"

#include <mutex>
#include <unordered_map>
#include <utility>

#include "base/failure.hpp"
#include "datatype/contents.hpp"
#include "datatype/typemap_builder.hpp"

namespace hear::shim {
namespace {

struct DerivedTypemaps {
  std::mutex mutex;
  std::unordered_map<MPI_Datatype, std::shared_ptr<const Typemap>> by_handle;
};

DerivedTypemaps& derived() {
  static auto& kTypemaps = *new DerivedTypemaps;
  return kTypemaps;
}

int forget(MPI_Datatype type, int, void*, void*) {
  const std::lock_guard lock(derived().mutex);
  derived().by_handle.erase(type);
  return MPI_SUCCESS;
}

// Sets an attribute whose delete callback drops the typemap. The library runs that before it reuses
// the handle, whoever freed the datatype. Each datatype has a keyval of its own, since a shared
// keyval would not outlive the program's last session.
void forget_when_freed(MPI_Datatype type) {
  int key = MPI_KEYVAL_INVALID;
  check(PMPI_Type_create_keyval(MPI_TYPE_NULL_COPY_FN, forget, &key, nullptr));
  const int result = PMPI_Type_set_attr(type, key, nullptr);
  PMPI_Type_free_keyval(&key);
  check(result);
}

std::shared_ptr<const Typemap> without_owner(const Typemap* lasting) {
  return {std::shared_ptr<void>(), lasting};
}

}  // namespace

const Typemap* NamedTypemaps::add(MPI_Datatype type, Typemap typemap) {
  auto item = std::make_unique<const Item>(Item{type, std::move(typemap)});
  for (std::size_t slot = first_slot(type);; slot = (slot + 1) % kSlots) {
    const Item* present = nullptr;
    if (slots_[slot].compare_exchange_strong(present, item.get())) return &item.release()->typemap;
    if (present->type == type) return &present->typemap;
  }
}

std::shared_ptr<const Typemap> typemap_of(MPI_Datatype type, MPI_Comm comm) {
  if (const Typemap* named = named_typemaps.find(type)) return without_owner(named);
  DerivedTypemaps& known = derived();
  {
    const std::lock_guard lock(known.mutex);
    const auto found = known.by_handle.find(type);
    if (found != known.by_handle.end()) return found->second;
  }
  require_committed(type, comm);
  if (combiner_of(type) == MPI_COMBINER_NAMED) {
    return without_owner(named_typemaps.add(type, build_typemap(type)));
  }
  auto typemap = std::make_shared<const Typemap>(build_typemap(type));
  forget_when_freed(type);
  const std::lock_guard lock(known.mutex);
  return known.by_handle.try_emplace(type, std::move(typemap)).first->second;
}

}  // namespace hear::shim

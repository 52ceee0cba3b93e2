#include "wrap/windows.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <optional>

#include "one_sided/guard.hpp"
#include "one_sided/library_window.hpp"
#include "runtime/report.hpp"
#include "wrap/guards.hpp"

namespace hear::shim::wrap {
namespace {

using namespace one_sided;
using WindowPtr = std::shared_ptr<Window>;

// `make(parent)` returns the new window. A recording counts the call, and takes it for computation.
template <typename Make>
int create(const Invocation& call, MPI_Comm comm, MPI_Win* handle, const Make& make) {
  const std::shared_ptr<Context> parent = find_context(comm);
  if (parent == nullptr || parent->keyed_late) {
    const int result = forward_unsealed(call, comm);
    if (result == MPI_SUCCESS) remember_window(*handle, nullptr);
    return result;
  }
  return guarded(call.name, comm, [&] {
    if (parent->geometry.is_inter()) throw Refusal(MPI_ERR_COMM);
    output(handle);
    record::if_on(record::note_unrecordable);
    const WindowPtr window = make(*parent);
    window->open();
    remember_window(window->handle, window);
    *handle = window->handle;
  });
}

void check_sizes(MPI_Aint bytes, MPI_Aint unit_bytes) {
  if (bytes < 0) throw Refusal(MPI_ERR_SIZE);
  if (unit_bytes <= 0) throw Refusal(MPI_ERR_DISP);
}

WindowPtr make_unshared(Context& parent, MPI_Info info, int flavor, const Segment& segment,
                        std::shared_ptr<void> allocation = nullptr) {
  return std::make_shared<Window>(parent, make_empty_window(*parent.session, info), flavor, segment,
                                  std::move(allocation));
}

std::size_t alignment_asked_in(MPI_Info info) {
  constexpr std::size_t kCacheLineBytes = 64;
  char text[32] = "";
  int found = 0;
  if (info != MPI_INFO_NULL)
    check_raised(
        PMPI_Info_get(info, "mpi_minimum_memory_alignment", sizeof(text) - 1, text, &found));
  const std::size_t asked = std::strtoull(text, nullptr, 10);
  return std::has_single_bit(asked) ? std::max(asked, kCacheLineBytes) : kCacheLineBytes;
}

std::shared_ptr<void> allocate(MPI_Aint bytes, MPI_Info info) {
  if (bytes == 0) return nullptr;
  void* memory = nullptr;
  if (posix_memalign(&memory, alignment_asked_in(info), bytes) != 0) throw Refusal(MPI_ERR_NO_MEM);
  return {memory, [](void* allocated) { std::free(allocated); }};
}

// Null for shared-memory windows and for the library's own, about which the library's answers are
// right.
WindowPtr unshared_window(MPI_Win handle) {
  const WindowPtr window = find_window(handle).value_or(nullptr);
  return window != nullptr && !window->is_shared() ? window : nullptr;
}

// C gets the base, and pointers to the others. Fortran gets each as an integer.
struct Attribute {
  void* in_c;
  MPI_Aint in_fortran;
};

std::optional<Attribute> predefined_attribute(MPI_Win handle, int key) {
  const WindowPtr window = unshared_window(handle);
  if (window == nullptr) return std::nullopt;
  Attributes& all = window->attributes;
  if (key == MPI_WIN_BASE) return Attribute{all.base, reinterpret_cast<MPI_Aint>(all.base)};
  if (key == MPI_WIN_SIZE) return Attribute{&all.bytes, all.bytes};
  if (key == MPI_WIN_DISP_UNIT) return Attribute{&all.unit_bytes, all.unit_bytes};
  if (key == MPI_WIN_CREATE_FLAVOR) return Attribute{&all.flavor, all.flavor};
  if (key == MPI_WIN_MODEL) return Attribute{&all.model, all.model};
  return std::nullopt;
}

template <typename Unit>
int query_segment(const Invocation& call, MPI_Win handle, int rank, MPI_Aint* bytes,
                  Unit* unit_bytes, void* base) {
  if (unshared_window(handle) == nullptr) return call.forward();
  return with_window(call, handle, [&](const WindowPtr& window) {
    const Segment segment = window->reachable_segment(rank);
    output(bytes) = segment.bytes;
    output(unit_bytes) = static_cast<Unit>(segment.unit_bytes);
    output(static_cast<void**>(base)) = segment.base;
  });
}

}  // namespace

int win_create(const Invocation& call, void* base, MPI_Aint bytes, MPI_Aint unit_bytes,
               MPI_Info info, MPI_Comm comm, MPI_Win* handle) {
  return create(call, comm, handle, [&](Context& parent) {
    check_sizes(bytes, unit_bytes);
    if (bytes > 0 && base == nullptr) throw Refusal(MPI_ERR_ARG);
    if (bytes > 0) require_host_memory(base);
    return make_unshared(parent, info, MPI_WIN_FLAVOR_CREATE, {base, bytes, unit_bytes});
  });
}

int win_allocate(const Invocation& call, MPI_Aint bytes, MPI_Aint unit_bytes, MPI_Info info,
                 MPI_Comm comm, void* base, MPI_Win* handle) {
  return create(call, comm, handle, [&](Context& parent) {
    check_sizes(bytes, unit_bytes);
    void*& address = output(static_cast<void**>(base));
    const std::shared_ptr<void> memory = allocate(bytes, info);
    address = memory.get();
    return make_unshared(parent, info, MPI_WIN_FLAVOR_ALLOCATE, {address, bytes, unit_bytes},
                         memory);
  });
}

// The library maps the memory, and gets no access and no synchronisation on it.
int win_allocate_shared(const Invocation& call, MPI_Aint bytes, MPI_Aint unit_bytes, MPI_Info,
                        MPI_Comm comm, void* base, MPI_Win* handle) {
  return create(call, comm, handle, [&](Context& parent) {
    check_sizes(bytes, unit_bytes);
    void* const& address = output(static_cast<void**>(base));
    parent.call_order.wait_until_idle();
    check_raised(call.forward());
    count_node_local(bytes);
    return std::make_shared<Window>(parent, *handle, MPI_WIN_FLAVOR_SHARED,
                                    Segment{address, bytes, unit_bytes}, nullptr);
  });
}

int win_create_dynamic(const Invocation& call, MPI_Info info, MPI_Comm comm, MPI_Win* handle) {
  return create(call, comm, handle, [&](Context& parent) {
    return make_unshared(parent, info, MPI_WIN_FLAVOR_DYNAMIC, {});
  });
}

int win_attach(const Invocation& call, MPI_Win handle, void* base, MPI_Aint bytes) {
  return with_window(call, handle, [&](const WindowPtr& window) { window->attach(base, bytes); });
}

int win_detach(const Invocation& call, MPI_Win handle, const void* base) {
  return with_window(call, handle, [&](const WindowPtr& window) { window->detach(base); });
}

int win_free(const Invocation& call, MPI_Win* handle) {
  if (handle == nullptr) return call.forward();
  MPI_Win freed = *handle;
  const auto free_own = [&](const WindowPtr& window) {
    window->close();
    check_raised(call.forward());
    window->note_freed();
    forget_window(freed, window.get());
  };
  return with_window(call, freed, free_own, [&] {
    const int result = call.forward();
    if (result == MPI_SUCCESS) forget_window(freed, nullptr);
    return result;
  });
}

int win_get_attr(const Invocation& call, MPI_Win handle, int key, void* value, int* found) {
  const int result = call.forward();
  if (result != MPI_SUCCESS) return result;
  if (const std::optional<Attribute> attribute = predefined_attribute(handle, key)) {
    *static_cast<void**>(value) = attribute->in_c;
    *found = 1;
  }
  return MPI_SUCCESS;
}

int win_get_group(const Invocation& call, MPI_Win handle, MPI_Group* group) {
  return with_window(call, handle, [&](const WindowPtr& window) {
    MPI_Group& copy = output(group);
    copy = window->copy_of_group();
  });
}

int win_shared_query(const Invocation& call, MPI_Win handle, int rank, MPI_Aint* bytes,
                     int* unit_bytes, void* base) {
  return query_segment(call, handle, rank, bytes, unit_bytes, base);
}

int win_shared_query(const Invocation& call, MPI_Win handle, int rank, MPI_Aint* bytes,
                     MPI_Aint* unit_bytes, void* base) {
  return query_segment(call, handle, rank, bytes, unit_bytes, base);
}

}  // namespace hear::shim::wrap

// Fortran bindings read attributes without the C function. These stand in for what they call, and
// correct the value that the library has for its empty window.

// NOLINTBEGIN(readability-identifier-naming): the names are the libraries'.
#if defined(OPEN_MPI)

extern "C" [[gnu::visibility("default")]] void pmpi_win_get_attr_(MPI_Fint* handle, MPI_Fint* key,
                                                                  MPI_Aint* value, void* found,
                                                                  MPI_Fint* error) {
  using namespace hear::shim;
  static auto* const kReal = [] {
    // The bindings may have come with a plug-in, where RTLD_NEXT does not look.
    void* const bindings = dlopen("libmpi_mpifh.so.40", RTLD_LAZY | RTLD_NOLOAD);
    void* const real = dlsym(bindings != nullptr ? bindings : RTLD_NEXT, "pmpi_win_get_attr_");
    if (real == nullptr) end_process("the MPI library has no pmpi_win_get_attr_");
    return reinterpret_cast<decltype(&pmpi_win_get_attr_)>(real);
  }();
  kReal(handle, key, value, found, error);
  if (*error != MPI_SUCCESS) return;
  if (const auto attribute = wrap::predefined_attribute(PMPI_Win_f2c(*handle), *key))
    *value = attribute->in_fortran;
}

extern "C" [[gnu::visibility("default"), gnu::alias("pmpi_win_get_attr_")]] void mpi_win_get_attr_(
    MPI_Fint*, MPI_Fint*, MPI_Aint*, void*, MPI_Fint*);

#else

extern "C"
    [[gnu::visibility("default")]] int MPII_Win_get_attr(MPI_Win handle, int key, void* value,
                                                         int* found, int value_kind) {
  using namespace hear::shim;
  static auto* const kReal =
      reinterpret_cast<decltype(&MPII_Win_get_attr)>(dlsym(RTLD_NEXT, "MPII_Win_get_attr"));
  if (kReal == nullptr) end_process("the MPI library has no MPII_Win_get_attr; rebuild the shim");
  const int result = kReal(handle, key, value, found, value_kind);
  if (result != MPI_SUCCESS) return result;
  // A predefined key is one higher in Fortran than in C.
  if (const auto attribute = wrap::predefined_attribute(handle, key - 1))
    *static_cast<MPI_Aint*>(value) = attribute->in_fortran;
  return MPI_SUCCESS;
}

#endif
// NOLINTEND(readability-identifier-naming)

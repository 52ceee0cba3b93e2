#include "base/interposition.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <functional>
#include <map>
#include <set>
#include <stdexcept>
#include <unordered_map>

#include "base/failure.hpp"
#include "base/function_table.hpp"
#include "base/loaded_object.hpp"
#include "base/traps.hpp"

namespace hear::shim {
namespace {

using Addresses = std::unordered_map<std::string_view, std::uintptr_t>;
// The new target of what the loader has already bound, by name and old address.
using Redirections = std::map<std::pair<std::string_view, std::uintptr_t>, std::uintptr_t>;

enum class Role {
  other,
  shim,
  library,        // a whole MPI implementation
  library_layer,  // PMPI functions but no whole MPI, as in an extension
  tool,           // MPI functions that are built on the PMPI ones
};

// Fortran bindings have libraries of their own, which call the C functions.
bool is_fortran_name(std::string_view name) {
  return name.ends_with("_f") || name.ends_with("_f08") ||
         name.find_first_of("abcdefghijklmnopqrstuvwxyz") == std::string_view::npos;
}

std::string_view without_p(std::string_view name) {
  return name.substr(name.starts_with('P') ? 1 : 0);
}

// An object that was in the process when it was looked at, and its MPI functions as they were then.
struct Module {
  explicit Module(const LoadedObject& loaded) : object(loaded), exports(loaded.mpi_exports()) {
    for (const auto& function : exports) addresses.emplace(function.name, function.address);
    // Only a whole MPI implementation has a reason to define PMPI_Group_size.
    const bool is_library = addresses.contains("PMPI_Group_size");
    if (!is_library) {
      std::erase_if(exports, [](const auto& function) { return is_fortran_name(function.name); });
    }
    const std::string_view file = object.path().substr(object.path().rfind('/') + 1);
    const bool has_pmpi = std::ranges::any_of(
        exports, [](const auto& function) { return function.name.starts_with('P'); });
    if (object.contains(reinterpret_cast<std::uintptr_t>(&guard_loaded_objects))) {
      role = Role::shim;
    } else if (exports.empty() || object.path().empty()) {
      role = Role::other;
    } else if (is_library) {
      role = Role::library;
    } else if (file.starts_with("libmpi.") || (has_pmpi && !addresses.contains("MPI_Finalize"))) {
      role = Role::library_layer;
    } else {
      role = Role::tool;
    }
  }

  LoadedObject object;
  std::vector<LoadedObject::Export> exports;
  Addresses addresses;
  Role role = Role::other;
};

std::string why_trapped(const FunctionRow* row, std::string_view library) {
  const std::string risk =
      "this function of " + std::string(library) + " could move data in the clear";
  if (row == nullptr) {
    return risk +
           ", and is newer than the shim's table; update hearsim, or if it moves no data, "
           "add it to libhear-compat/functions.txt as no-data, and rebuild the shim";
  }
  if (row->state != "refused") {
    return risk +
           ", and the MPI that the shim was built for lacks it; rebuild the shim with this "
           "MPI's mpicc";
  }
  if (row->function_class == "notify") {
    return "the shim cannot encrypt a one-sided call with a notification; use MPI_Put or MPI_Get, "
           "and then a flush and a message";
  }
  return row->function_class == "gpu"
             ? "the shim cannot encrypt what a GPU stream sends; synchronise the stream, and use "
               "the call without _enqueue on host memory"
             : "the shim cannot encrypt between threads that act as ranks; use the parent "
               "communicator from each thread";
}

// RTLD_DEEPBIND would give a plug-in the loader's own dlsym, and so hide what the plug-in loads. A
// slot that points into its own object is yet to be bound.
void rebind_dlsym(const LoadedObject& object) {
  const auto loaders = reinterpret_cast<std::uintptr_t>(loader_dlsym.load());
  for (const auto& reference : object.references([](auto name) { return name == "dlsym"; })) {
    if (*reference.slot == loaders || object.contains(*reference.slot))
      object.bind(reference, reinterpret_cast<std::uintptr_t>(&dlsym));
  }
}

// The redirections made so far. Used only while the loader's lock is held.
class Guard {
 public:
  void update(LoadCounts counts) {
    if (counts == counts_) return;
    // A new object may lie just where an unloaded one did.
    if (counts.unloads != counts_.unloads) seen_.clear();
    counts_ = counts;
    std::vector<Module> modules;
    for (const LoadedObject& object : loaded_objects()) {
      if (seen_.insert(object.identity()).second) modules.emplace_back(object);
    }
    Redirections redirections;
    if (beneath_.empty()) {
      arrange(modules, redirections);
      at_start_ = seen_;
    } else {
      for (const Module& module : modules) {
        if (!at_start_.contains(module.object.identity())) rebind_dlsym(module.object);
      }
    }
    for (const Module& module : modules) {
      if (module.role == Role::library || module.role == Role::library_layer)
        guard_exports(module, redirections);
    }
    if (redirections.empty()) return;
    for (const Module& module : modules) rebind(module, redirections);
  }

  std::uintptr_t beneath(std::size_t first_layer, std::string_view name) const {
    for (const Module& layer : std::span(beneath_).subspan(first_layer)) {
      const auto found = layer.addresses.find(name);
      if (found != layer.addresses.end()) return found->second;
    }
    return 0;
  }

  std::uintptr_t beneath_caller(std::uintptr_t caller, std::string_view name) const {
    for (std::size_t layer = 0; layer + 1 < beneath_.size(); ++layer) {
      if (beneath_[layer].object.contains(caller)) return beneath(layer + 1, name);
    }
    return 0;
  }

  std::set<std::string> uncovered;

 private:
  // Sorts the objects that the process started with into those above the shim and those beneath.
  void arrange(const std::vector<Module>& modules, Redirections& redirections) {
    const auto shim = std::ranges::find(modules, Role::shim, &Module::role);
    const auto library = std::ranges::find(modules, Role::library, &Module::role);
    if (library == modules.end()) throw std::runtime_error("no MPI library is loaded");
    const auto is_own = [&](const auto& function) {
      return library->object.contains(function.address);
    };
    if (!std::ranges::all_of(library->exports, is_own)) {
      throw std::runtime_error("two copies of libhear.so are loaded; preload only one");
    }
    wrappers_ = shim->addresses;
    Addresses in_tools;
    for (auto module = shim + 1; module < library; ++module) {
      if (module->role == Role::library_layer) beneath_.push_back(*module);
      if (module->role == Role::tool) in_tools.merge(Addresses(module->addresses));
    }
    beneath_.push_back(*library);
    // A tool forwards a call through the PMPI name or through the next definition of the MPI name.
    // Both lead to the shim.
    for (const auto& wrapper : shim->exports) {
      const auto found = in_tools.find(wrapper.name);
      if (found == in_tools.end() || wrapper.name.starts_with('P')) continue;
      shim->object.redirect(wrapper, found->second);
      redirections[{wrapper.name, wrapper.address}] = found->second;
    }
  }

  bool is_beneath(const Module& module) const {
    return std::ranges::any_of(beneath_, [&](const Module& layer) {
      return layer.object.identity() == module.object.identity();
    });
  }

  void guard_exports(const Module& module, Redirections& redirections) {
    const bool beneath_shim = is_beneath(module);
    const bool is_second_library = module.role == Role::library && !beneath_shim;
    Addresses trapped;
    for (const auto& function : module.exports) {
      if (!module.object.contains(function.address)) continue;  // it has been redirected already
      const std::string call(without_p(function.name));
      const FunctionRow* row = find_function(call);
      if (row != nullptr && row->is_cleared()) continue;
      std::uintptr_t target = 0;
      if (is_second_library) {
        target = trap_for(call, why_second_library(module));
      } else if (const auto wrapper = wrappers_.find(function.name); wrapper != wrappers_.end()) {
        if (!beneath_shim) continue;  // its calls will reach the shim anyway
        target = wrapper->second;
      } else {
        target = trap_for(call, why_trapped(row, module.object.path()));
        trapped.emplace(function.name, function.address);
        if (row == nullptr || row->state != "refused") uncovered.insert(call);
      }
      module.object.redirect(function, target);
      redirections[{function.name, function.address}] = target;
    }
    // The library may build a function that the shim allows on one that is trapped for the program.
    if (!beneath_shim || trapped.empty()) return;
    for (const auto& reference : module.object.references(is_mpi_name)) {
      const auto own = trapped.find(reference.name);
      if (own != trapped.end()) module.object.bind(reference, own->second);
    }
  }

  std::string why_second_library(const Module& module) const {
    return "the program uses " + std::string(module.object.path()) + ", but the shim guards " +
           std::string(beneath_.back().object.path()) +
           "; make the program load that library, or build a shim for its own";
  }

  void rebind(const Module& module, const Redirections& redirections) const {
    if (module.role == Role::shim || is_beneath(module)) return;
    for (const auto& reference : module.object.references(is_mpi_name)) {
      // A reference to a variable has a slot of any size, which must not be read as an address.
      const auto named = redirections.lower_bound({reference.name, 0});
      if (named == redirections.end() || named->first.first != reference.name) continue;
      const auto found = redirections.find({reference.name, *reference.slot});
      if (found != redirections.end()) module.object.bind(reference, found->second);
    }
  }

  LoadCounts counts_;
  std::set<const void*> seen_;
  std::set<const void*> at_start_;
  Addresses wrappers_;
  std::vector<Module> beneath_;  // in the order that a call takes; the MPI library is the last
};

// Brings the guard up to date, and then calls `use` with it.
void with_guard(const std::function<void(const Guard&)>& use) {
  with_loader_locked([&](LoadCounts counts) {
    static Guard& kGuard = *new Guard;  // MPI calls may come after static destructors
    try {
      kGuard.update(counts);
    } catch (const std::exception& failure) {
      end_process(std::string("the shim cannot keep MPI calls from going round it: ") +
                  failure.what());
    }
    use(kGuard);
  });
}

void* as_pointer(std::uintptr_t address) {
  return reinterpret_cast<void*>(address);  // NOLINT(performance-no-int-to-ptr)
}

}  // namespace

void guard_loaded_objects() {
  with_guard([](const Guard&) {});
}

void* function_beneath_shim(std::string_view name) {
  std::uintptr_t address = 0;
  with_guard([&](const Guard& guard) { address = guard.beneath(0, name); });
  return as_pointer(address);
}

void* function_beneath_caller(const void* caller, std::string_view name) {
  std::uintptr_t address = 0;
  with_guard([&](const Guard& guard) {
    address = guard.beneath_caller(reinterpret_cast<std::uintptr_t>(caller), name);
  });
  return as_pointer(address);
}

std::vector<std::string> uncovered_functions() {
  std::vector<std::string> names;
  with_guard(
      [&](const Guard& guard) { names.assign(guard.uncovered.begin(), guard.uncovered.end()); });
  return names;
}

}  // namespace hear::shim

// For the benchmarks, which time the library's own functions beside the shim's.
extern "C" [[gnu::visibility("default")]] void* hear_shim_library_function(const char* name) {
  return hear::shim::function_beneath_shim(name);
}

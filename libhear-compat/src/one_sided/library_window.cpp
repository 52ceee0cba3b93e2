#include "one_sided/library_window.hpp"

#include <cstdlib>
#include <mutex>
#include <sstream>
#include <string>

#include "base/failure.hpp"

namespace hear::shim {
namespace {

// A selection lists the components to use, or after a caret those to leave out.
[[maybe_unused]] std::string with_shared_memory(const std::string& selection) {
  const bool excludes = selection.starts_with('^');
  std::string list = excludes ? "" : "sm";
  std::istringstream names(selection.substr(excludes ? 1 : 0));
  for (std::string name; std::getline(names, name, ',');) {
    if (name != "sm") list += (list.empty() ? "" : ",") + name;
  }
  return excludes && !list.empty() ? "^" + list : list;
}

}  // namespace

void prepare_library_for_windows() {
#if defined(OPEN_MPI)
  const char* selection = std::getenv("OMPI_MCA_osc");
  if (selection != nullptr && *selection != '\0')
    setenv("OMPI_MCA_osc", with_shared_memory(selection).c_str(), 1);
#endif
}

// Tries a shared-memory window first, since that needs nothing of the network. A site's
// configuration may have disabled it.
MPI_Win make_empty_window(const Session& session, MPI_Info info) {
  static std::mutex one_at_a_time;  // these calls are collectives on one communicator
  const std::lock_guard lock(one_at_a_time);
  void* base = nullptr;
  MPI_Win made = MPI_WIN_NULL;
  if (HEAR_REAL(Win_allocate_shared)(0, 1, info, session.self_comm, static_cast<void*>(&base),
                                     &made) != MPI_SUCCESS) {
    check(HEAR_REAL(Win_allocate)(0, 1, info, session.self_comm, static_cast<void*>(&base), &made));
  }
  return made;
}

}  // namespace hear::shim

#include "wrap/groups.hpp"

#include "runtime/registry.hpp"

namespace hear::shim::wrap {
namespace {

// `origin()` is the session of the group that the call makes.
int make_group(const Invocation& call, const MPI_Group* group, const auto& origin) {
  const int result = call.forward();
  if (result == MPI_SUCCESS) note_origin(*group, origin());
  return result;
}

}  // namespace

int comm_group(const Invocation& call, MPI_Comm comm, MPI_Group* group) {
  return make_group(call, group, [&] {
    const std::shared_ptr<Context> context = find_context(comm);
    return context ? context->session : nullptr;
  });
}

#if HEAR_HAS_MPI_Session_init
int group_from_session_pset(const Invocation& call, MPI_Session session, const char*,
                            MPI_Group* group) {
  return make_group(call, group, [&] { return find_session(session); });
}
#endif

int derive_group(const Invocation& call, MPI_Group first, MPI_Group second, MPI_Group* group) {
  return make_group(call, group,
                    [&] { return session_of(first != MPI_GROUP_EMPTY ? first : second); });
}

}  // namespace hear::shim::wrap

#include "one_sided/window.hpp"

#include <algorithm>
#include <mutex>
#include <unordered_map>
#include <utility>

#include "runtime/report.hpp"

namespace hear::shim::one_sided {
namespace {

Segment shared_segment(MPI_Win window, int rank) {
  Segment segment;
#if HEAR_HAS_MPI_Win_shared_query_c
  check_raised(HEAR_REAL(Win_shared_query_c)(window, rank, &segment.bytes, &segment.unit_bytes,
                                             static_cast<void*>(&segment.base)));
#else
  int unit_bytes = 1;
  check_raised(HEAR_REAL(Win_shared_query)(window, rank, &segment.bytes, &unit_bytes,
                                           static_cast<void*>(&segment.base)));
  segment.unit_bytes = unit_bytes;
#endif
  return segment;
}

// A handle has two entries while one thread is freeing it and another has been given it again.
struct Registry {
  std::mutex mutex;
  std::unordered_map<MPI_Win, std::vector<std::shared_ptr<Window>>> windows;
};

Registry& registry() {
  static Registry& kRegistry = *new Registry;  // MPI calls may come after static destructors
  return kRegistry;
}

}  // namespace

Window::Window(Context& parent, MPI_Win library_window, int flavor, const Segment& own,
               std::shared_ptr<void> allocation)
    : handle(library_window),
      attributes{own.base, own.bytes, static_cast<int>(own.unit_bytes), flavor},
      context_(make_duplicate(parent)),
      own_(own),
      allocation_(std::move(allocation)),
      target_(std::make_shared<Target>(context_, own)),
      epochs(context_, target_, is_shared()) {
  check(HEAR_REAL(Comm_group)(parent.comm, &group_));
  for (int rank = 0; is_shared() && rank < context_->geometry.members(); ++rank)
    shared_memory_.emplace_back(shared_segment(handle, rank));
}

// A request may outlive its window.
int Window::raise(const char* call, const Refusal& refusal) const {
  if (is_freed_) return hand_to_error_handler(call, MPI_COMM_NULL, refusal);
  MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
  PMPI_Win_get_errhandler(handle, &handler);
  report_refusal(call, handler, refusal);
  PMPI_Win_call_errhandler(handle, refusal.error_class);
  return refusal.error_class;
}

void Window::open() {
  target_->start();
  epochs.barrier();
}

void Window::close() {
  epochs.require_closed();
  epochs.barrier();
  target_->stop();
  drop_messages(*context_);
}

void Window::note_freed() {
  is_freed_ = true;
  PMPI_Group_free(&group_);
  allocation_.reset();
}

// In a shared-memory window, accumulates still go to the target, whose lock makes them atomic.
OperationPtr Window::start(const Access& access, bool has_request) {
  if (access.rank == MPI_PROC_NULL) return ended_well();
  if (access.displacement < 0 && attributes.flavor != MPI_WIN_FLAVOR_DYNAMIC)
    throw Refusal(MPI_ERR_DISP);
  const std::shared_ptr<Origin> origin = epochs.admit(access.rank);
  if (access.bytes == 0) return ended_well();
  if (access.rank == context_->geometry.rank) {
    perform(access, target_->memory, private_comm());
    return ended_well();
  }
  if (is_shared() && (access.kind == Kind::put || access.kind == Kind::get)) {
    perform(access, shared_memory_[access.rank], private_comm());
    count_node_local(access.bytes);
    return ended_well();
  }
  count_sealed(Traffic::one_sided, access.bytes);
  if (is_trusted(*context_, access.rank)) count_node_local(access.bytes);
  return origin->start(access, has_request);
}

void Window::attach(const void* base, MPI_Aint bytes) {
  if (attributes.flavor != MPI_WIN_FLAVOR_DYNAMIC) throw Refusal(MPI_ERR_RMA_FLAVOR);
  if (bytes < 0) throw Refusal(MPI_ERR_SIZE);
  if (bytes > 0 && base == nullptr) throw Refusal(MPI_ERR_ARG);
  if (bytes > 0) require_host_memory(base);
  target_->memory.attach(base, bytes);
}

void Window::detach(const void* base) {
  if (attributes.flavor != MPI_WIN_FLAVOR_DYNAMIC) throw Refusal(MPI_ERR_RMA_FLAVOR);
  target_->memory.detach(base);
}

Segment Window::reachable_segment(int rank) const {
  if (attributes.flavor == MPI_WIN_FLAVOR_DYNAMIC) throw Refusal(MPI_ERR_RMA_FLAVOR);
  if (rank == MPI_PROC_NULL || rank == context_->geometry.rank) return own_;
  if (rank < 0 || rank >= context_->geometry.members()) throw Refusal(MPI_ERR_RANK);
  return {};
}

MPI_Group Window::copy_of_group() const {
  const int none = 0;
  MPI_Group copy = MPI_GROUP_NULL;
  check(HEAR_REAL(Group_excl)(group_, 0, &none, &copy));
  note_origin(copy, context_->session);
  return copy;
}

std::vector<int> Window::ranks_of(MPI_Group group) const {
  if (group == MPI_GROUP_NULL) throw Refusal(MPI_ERR_GROUP);
  if (group == MPI_GROUP_EMPTY) return {};
  std::vector<int> ranks = ranks_within(group, group_);
  if (std::ranges::find(ranks, MPI_UNDEFINED) != ranks.end()) throw Refusal(MPI_ERR_GROUP);
  return ranks;
}

void remember_window(MPI_Win handle, std::shared_ptr<Window> window) {
  const std::lock_guard lock(registry().mutex);
  registry().windows[handle].push_back(std::move(window));
}

std::optional<std::shared_ptr<Window>> find_window(MPI_Win handle) {
  const std::lock_guard lock(registry().mutex);
  const auto found = registry().windows.find(handle);
  if (found == registry().windows.end()) return std::nullopt;
  return found->second.back();
}

void forget_window(MPI_Win handle, const Window* window) {
  const std::lock_guard lock(registry().mutex);
  std::vector<std::shared_ptr<Window>>& entries = registry().windows.at(handle);
  entries.erase(std::ranges::find(entries, window, &std::shared_ptr<Window>::get));
  if (entries.empty()) registry().windows.erase(handle);
}

}  // namespace hear::shim::one_sided

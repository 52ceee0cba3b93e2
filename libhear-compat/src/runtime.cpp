#include "runtime.hpp"

#include <chrono>
#include <thread>
#include <unordered_map>
#include <utility>

#include "exposure.hpp"
#include "failure.hpp"
#include "hear/error.hpp"
#include "key_exchange.hpp"
#include "options.hpp"
#include "progress.hpp"
#include "report.hpp"

namespace hear::shim {
namespace {

struct Registry {
  std::mutex mutex;
  std::unordered_map<MPI_Comm, std::shared_ptr<Context>> contexts;
  std::atomic<std::uint64_t> removals = 0;

  std::mutex trial_mutex;
  MPI_Comm trial_comm = MPI_COMM_NULL;  // of this process alone, while there is any context
};

Registry& registry() {
  static Registry& kRegistry = *new Registry;
  return kRegistry;
}

// Made from a context, as a program that only has sessions has no MPI_COMM_SELF.
void open_trial_comm(const Context& context) {
  const std::lock_guard lock(registry().trial_mutex);
  if (registry().trial_comm != MPI_COMM_NULL) return;
  const int rank = context.geometry.local.first + context.geometry.rank;
  MPI_Group all = MPI_GROUP_NULL;
  MPI_Group alone = MPI_GROUP_NULL;
  check(PMPI_Comm_group(context.private_comm(), &all));
  check(PMPI_Group_incl(all, 1, &rank, &alone));
  check(HEAR_REAL(Comm_create_group)(context.private_comm(), alone, 0, &registry().trial_comm));
  PMPI_Comm_set_errhandler(registry().trial_comm, MPI_ERRORS_RETURN);
  PMPI_Group_free(&alone);
  PMPI_Group_free(&all);
}

void close_trial_comm_if_unused() {
  const std::lock_guard trial_lock(registry().trial_mutex);
  std::unique_lock lock(registry().mutex);
  if (!registry().contexts.empty() || registry().trial_comm == MPI_COMM_NULL) return;
  lock.unlock();
  HEAR_REAL(Comm_free)(&registry().trial_comm);
}

// Runs `callback(comm, key, value, state)` when the communicator goes.
void on_release(MPI_Comm comm, MPI_Comm_delete_attr_function* callback, void* value) {
  int key = MPI_KEYVAL_INVALID;
  check(PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, callback, &key, nullptr));
  check(PMPI_Comm_set_attr(comm, key, value));
  check(PMPI_Comm_free_keyval(&key));
}

void introduce(int rank) {
  static std::once_flag once;
  std::call_once(once, [rank] {
    if (rank != 0) return;
    for (const std::string& name : unknown_settings()) {
      say("warning: " + name + " is not a setting, and is ignored; `hear info` lists them");
    }
    if (!options().quiet) say(start_up_line());
  });
}

std::shared_ptr<Context> with_own_keys(MPI_Comm comm) {
  options();
  MPI_Comm private_comm = make_private(comm);
  auto context = std::make_shared<Context>(comm, private_comm, exchange_keys(private_comm));
  introduce(context->geometry.rank);
  return context;
}

// MPICH over UCX's TCP hangs in MPI_Finalize if one rank starts to close its connections while
// another is still in its last call. The report would make that likely.
void leave_together([[maybe_unused]] MPI_Comm world) {
#if !defined(OPEN_MPI)
  check(HEAR_REAL(Barrier)(world));
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
#endif
}

// MPI_Finalize deletes the attributes of MPI_COMM_SELF first, and in reverse order. This one was
// set before any of the program's, so their callbacks can still reduce.
int finalize(MPI_Comm, int, void*, void*) {
  return guarded("MPI_Finalize", MPI_COMM_SELF, [] {
    stop_helpers();
    MPI_Comm world = find_context(MPI_COMM_WORLD)->private_comm();
    finish_messages(world);
    write_report(world);
    leave_together(world);
    std::unique_lock lock(registry().mutex);
    auto contexts = std::exchange(registry().contexts, {});
    ++registry().removals;
    lock.unlock();
    contexts.clear();
    close_trial_comm_if_unused();
    free_wire_types();
  });
}

int initialize(int* argc, char*** argv, int* provided) {
  // Nonblocking reductions run on helper threads, whatever the program asks for.
  int level = MPI_THREAD_SINGLE;
  const int status = HEAR_REAL(Init_thread)(argc, argv, MPI_THREAD_MULTIPLE, &level);
  if (status != MPI_SUCCESS) return status;
  if (provided != nullptr) *provided = level;
  return guarded("MPI_Init", MPI_COMM_WORLD, [level] {
    if (level != MPI_THREAD_MULTIPLE) refuse("the shim needs an MPI with MPI_THREAD_MULTIPLE");
    const std::shared_ptr<Context> world = with_own_keys(MPI_COMM_WORLD);
    remember(MPI_COMM_WORLD, world);
    remember(MPI_COMM_SELF, make_child(*world, world->next_child(), MPI_COMM_SELF));
    open_trial_comm(*find_context(MPI_COMM_SELF));
    on_release(MPI_COMM_SELF, finalize, nullptr);
  });
}

}  // namespace

std::shared_ptr<Context> find_context(MPI_Comm comm) {
  const std::lock_guard lock(registry().mutex);
  const auto found = registry().contexts.find(comm);
  return found != registry().contexts.end() ? found->second : nullptr;
}

namespace {

// A thread tends to use one communicator again and again, and then takes no lock.
const std::shared_ptr<Context>* cached_context(MPI_Comm comm) {
  struct Last {
    MPI_Comm comm;
    const std::shared_ptr<Context>* context;
    std::uint64_t removals;
  };
  [[gnu::tls_model("initial-exec")]] thread_local Last last{};
  const std::uint64_t removals = registry().removals.load(std::memory_order_acquire);
  if (last.context != nullptr && last.comm == comm && last.removals == removals)
    return last.context;
  const std::lock_guard lock(registry().mutex);
  const auto found = registry().contexts.find(comm);
  last = {comm, found != registry().contexts.end() ? &found->second : nullptr, removals};
  return last.context;
}

}  // namespace

const std::shared_ptr<Context>& context_for(MPI_Comm comm) {
  while (true) {
    if (const std::shared_ptr<Context>* context = cached_context(comm)) return *context;
    if (comm == MPI_COMM_NULL) throw Refusal{MPI_ERR_COMM};
    exchange_keys_for(comm, true);
  }
}

void exchange_keys_for(MPI_Comm comm, bool late) {
  const std::shared_ptr<Context> context = with_own_keys(comm);
  context->keyed_late = late;
  remember(comm, context);
  open_trial_comm(*context);
  // The library may free a communicator of its own without passing any wrapper.
  on_release(
      comm,
      [](MPI_Comm released, int, void* value, void*) {
        forget(released, static_cast<const Context*>(value));
        return MPI_SUCCESS;
      },
      context.get());
}

bool is_sealed(const char* call, MPI_Comm comm) {
  const std::shared_ptr<Context>* context = cached_context(comm);
  if (context != nullptr && !(*context)->keyed_late) return true;
  if (comm != MPI_COMM_NULL) guarded(call, comm, [call] { expose(call, Exposure::spawn); });
  return false;
}

void remember(MPI_Comm comm, std::shared_ptr<Context> context) {
  const std::lock_guard lock(registry().mutex);
  registry().contexts[comm].swap(context);
}

void forget(MPI_Comm comm, const Context* context) {
  std::shared_ptr<Context> removed;  // released after the lock
  std::unique_lock lock(registry().mutex);
  const auto found = registry().contexts.find(comm);
  if (found == registry().contexts.end() || found->second.get() != context) return;
  removed = std::move(found->second);
  registry().contexts.erase(found);
  ++registry().removals;
  const bool was_last = registry().contexts.empty();
  lock.unlock();
  if (was_last) close_trial_comm_if_unused();
}

int library_verdict(MPI_Datatype type, MPI_Op op) {
  if (type == MPI_DATATYPE_NULL) return MPI_ERR_TYPE;
  if (op == MPI_OP_NULL) return MPI_ERR_OP;
  const std::lock_guard lock(registry().trial_mutex);
  if (registry().trial_comm == MPI_COMM_NULL) return MPI_SUCCESS;
  char unused[2] = {};
  return HEAR_REAL(Allreduce)(&unused[0], &unused[1], 0, type, op, registry().trial_comm);
}

}  // namespace hear::shim

HEAR_WRAP(MPI_Init, int* argc, char*** argv) {
  return hear::shim::initialize(argc, argv, nullptr);
}

HEAR_WRAP(MPI_Init_thread, int* argc, char*** argv, int, int* provided) {
  return hear::shim::initialize(argc, argv, provided);
}

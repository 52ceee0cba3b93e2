#include "recording.hpp"

#include <algorithm>
#include <chrono>
#include <mutex>
#include <optional>
#include <unordered_map>

#include "collectives.hpp"
#include "options.hpp"
#include "point_to_point.hpp"
#include "reduction.hpp"
#include "report.hpp"
#include "trace.hpp"

namespace hear::shim {
namespace {

using Clock = std::chrono::steady_clock;

// A communicator's ranks in MPI_COMM_WORLD.
struct Members {
  std::weak_ptr<Context> context;
  std::vector<int> by_rank;
  std::vector<int> sorted;
};

// A step, before its group has a number.
struct Noted {
  Step step;
  std::shared_ptr<const Members> members;  // null if the call is left out
};

struct Recorder {
  std::mutex mutex;
  std::optional<Trace> trace;
  int calls_running = 0;
  Clock::time_point idle_since;
  Clock::duration gap{};
  bool overlapping = false;
  std::unordered_map<const Context*, std::shared_ptr<const Members>> members;
  std::unordered_map<MPI_Request, Noted> persistent;

  std::uint64_t take_gap_ns() { return std::chrono::nanoseconds(std::exchange(gap, {})).count(); }

  void add(const Noted& noted, bool overlap) {
    if (!trace) return;
    if (!noted.members || noted.step.amount == 0) return trace->leave_out();
    Step step = noted.step;
    step.group = trace->group(noted.members->sorted);
    step.overlap = overlap;
    overlapping |= overlap;
    trace->add(step, take_gap_ns());
  }
};

Recorder& recorder() {
  static Recorder& kRecorder = *new Recorder;
  return kRecorder;
}

// The collective that this thread is in.
std::optional<Noted>& current() {
  thread_local std::optional<Noted> noted;
  return noted;
}

// A spawned job would overwrite its parent's file.
bool is_recording_rank() {
  int started = 0;
  int ended = 0;
  PMPI_Initialized(&started);
  PMPI_Finalized(&ended);
  if (started == 0 || ended != 0 || options().record_path.empty()) return false;
  int rank = 0;
  MPI_Comm parent = MPI_COMM_NULL;
  PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
  PMPI_Comm_get_parent(&parent);
  return rank == 0 && parent == MPI_COMM_NULL;
}

// Null unless it is an intracommunicator of several of this job's ranks.
std::shared_ptr<const Members> members_in_job(Context& context) {
  constexpr std::size_t kMostCached = 64;
  if (context.geometry.is_inter() || context.geometry.local.size < 2) return nullptr;
  MPI_Comm comm = context.private_comm();
  const std::lock_guard lock(recorder().mutex);
  if (recorder().members.size() > kMostCached) recorder().members.clear();
  std::shared_ptr<const Members>& cached = recorder().members[&context];
  if (!cached || cached->context.expired()) {
    const std::vector<int> ranks = members_of(comm, MPI_COMM_WORLD);
    Members members{context.weak_from_this(), ranks, ranks};
    std::ranges::sort(members.sorted);
    cached = std::make_shared<const Members>(std::move(members));
  }
  return cached->sorted.front() == 0 ? cached : nullptr;  // MPI_UNDEFINED is negative
}

void note(Context& context, const Step& step) {
  current() = {step, members_in_job(context)};
}

std::uint64_t total_bytes(const Context& context, const Blocks& blocks, int count) {
  if (context.geometry.is_inter()) return 0;
  std::uint64_t bytes = 0;
  for (int index = 0; index < count; ++index)
    bytes += blocks.layout(index, context.private_comm()).bytes();
  return bytes;
}

std::uint64_t mean_bytes(const Context& context, const Blocks& blocks) {
  const int ranks = context.geometry.local.size;
  return ceil_div(total_bytes(context, blocks, ranks), ranks);
}

// No switch can do better than the hosts, whatever the scheme.
Step opaque_allreduce(std::uint64_t bytes) {
  return {.kind = "allreduce", .amount = bytes, .dtype = "uint8", .op = "max", .on_hosts = true};
}

}  // namespace

bool Recorded::enter() noexcept {
  const Clock::time_point now = Clock::now();
  Recorder& state = recorder();
  const std::lock_guard lock(state.mutex);
  if (!state.trace) {
    if (!may_record || !is_recording_rank()) return may_record = false;
    int ranks = 0;
    PMPI_Comm_size(MPI_COMM_WORLD, &ranks);
    state.trace.emplace(ranks);
    state.idle_since = now;
  }
  if (state.calls_running++ == 0) state.gap += std::max(now - state.idle_since, Clock::duration{});
  return true;
}

void Recorded::leave() const noexcept {
  Recorder& state = recorder();
  const std::lock_guard lock(state.mutex);
  if (const std::optional<Noted> noted = std::exchange(current(), std::nullopt)) {
    if (form_ == Form::persistent) {
      state.persistent[*request_] = *noted;
    } else {
      state.add(*noted, form_ == Form::nonblocking);
    }
  }
  if (--state.calls_running == 0) state.idle_since = Clock::now();
}

void note_reduction(Context& context, const Reduction& reduction, const Route& route) {
  MPI_Count size = 0;
  check(PMPI_Type_size_x(reduction.type, &size));
  const std::uint64_t bytes = reduction.count * size;
  if (reduction.collective == Collective::reduce_scatter)
    return note(context, {"reduce-scatter", ceil_div(bytes, context.geometry.local.size)});
  if (!route.scheme) return note(context, opaque_allreduce(bytes));
  const Request& request = route.scheme->request();
  note(context, {.kind = "allreduce",
                 .amount = reduction.count,
                 .dtype = info(request.dtype).name,
                 .op = kOpNames[static_cast<std::size_t>(request.op)]});
}

void note_barrier(MPI_Comm comm) {
  if (const std::shared_ptr<Context> context = find_context(comm))
    note(*context, opaque_allreduce(1));
}

void note_broadcast(Context& context, const Blocks& data, int) {
  note(context, {.kind = "send", .amount = total_bytes(context, data, 1), .offset = 1});
}

void note_gather(Context& context, const Blocks& sent, const Blocks& received, int root) {
  note(context, {"all-gather", root == context.geometry.rank ? mean_bytes(context, received)
                                                             : total_bytes(context, sent, 1)});
}

void note_scatter(Context& context, const Blocks& sent, const Blocks& received, int root) {
  note(context, {"all-gather", root == context.geometry.rank ? mean_bytes(context, sent)
                                                             : total_bytes(context, received, 1)});
}

void note_allgather(Context& context, const Blocks&, const Blocks& received) {
  note(context, {"all-gather", mean_bytes(context, received)});
}

void note_alltoall(Context& context, const Blocks&, const Blocks& received) {
  note(context, {"all-to-all", mean_bytes(context, received)});
}

void note_neighbours(Context& context, MPI_Comm comm, const Blocks& sent, const Blocks&) {
  int topology = MPI_UNDEFINED;
  int sources = 0;
  int targets = 0;
  int weighted = 0;
  check(PMPI_Topo_test(comm, &topology));
  if (topology == MPI_CART) {
    check(PMPI_Cartdim_get(comm, &targets));
    targets *= 2;
  } else if (topology == MPI_GRAPH) {
    check(PMPI_Graph_neighbors_count(comm, context.geometry.rank, &targets));
  } else {
    check(PMPI_Dist_graph_neighbors_count(comm, &sources, &targets, &weighted));
  }
  std::uint64_t bytes = 0;
  for (int index = 0; index < targets; ++index) {
    int ends[2] = {};  // the edge of a grid has no neighbour, and no block that can be trusted
    if (topology == MPI_CART) check(PMPI_Cart_shift(comm, index / 2, 1, &ends[0], &ends[1]));
    if (ends[index % 2] != MPI_PROC_NULL)
      bytes += sent.layout(index, context.private_comm()).bytes();
  }
  note(context, {.kind = "send", .amount = bytes, .offset = 1});
}

// An empty message still takes a message's time.
void note_send(const Side& side, bool overlap) {
  const int peer = side.address.peer;
  Noted noted{{"send", std::max<std::size_t>(side.data.bytes(), 1)}, nullptr};
  if (peer != MPI_PROC_NULL && peer != side.context->geometry.rank)
    noted.members = members_in_job(*side.context);
  if (noted.members) {
    const std::vector<int>& sorted = noted.members->sorted;
    noted.step.offset = static_cast<int>(
        std::ranges::lower_bound(sorted, noted.members->by_rank[peer]) - sorted.begin());
  }
  const std::lock_guard lock(recorder().mutex);
  recorder().add(noted, overlap);
}

void note_start(const MPI_Request* request) {
  if (request == nullptr) return;
  const std::lock_guard lock(recorder().mutex);
  const auto found = recorder().persistent.find(*request);
  if (found != recorder().persistent.end()) recorder().add(found->second, true);
}

void note_free(const MPI_Request* request) {
  const std::lock_guard lock(recorder().mutex);
  if (request != nullptr) recorder().persistent.erase(*request);
}

void note_wait() {
  Recorder& state = recorder();
  const std::lock_guard lock(state.mutex);
  if (state.trace && std::exchange(state.overlapping, false))
    state.trace->add({"wait"}, state.take_gap_ns());
}

void write_recording() {
  Recorder& state = recorder();
  const std::lock_guard lock(state.mutex);
  may_record = false;
  const std::optional<Trace> trace = std::exchange(state.trace, std::nullopt);
  if (!trace) return;
  const std::string& path = options().record_path;
  if (!write_whole(path, trace->scenario(state.take_gap_ns()))) {
    say("HEAR_RECORD: cannot write " + path);
  } else if (const std::string shortfall = trace->shortfall(); !shortfall.empty()) {
    say("HEAR_RECORD: " + shortfall);
  }
}

}  // namespace hear::shim

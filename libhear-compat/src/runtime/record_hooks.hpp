// HEAR_RECORD: all that the rest of the shim knows of it. When it is off, a hook is one test of a
// flag.
#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <set>
#include <string>
#include <utility>

#include "base/real.hpp"

namespace hear::shim {

class Context;
enum class Mode;
struct Blocks;
struct Outcome;
struct Reduction;
struct Route;
struct Side;

namespace record {

inline std::atomic<bool> on = false;

// Whether the job is being recorded. All ranks agree on that from the end of MPI_Init on.
inline bool is_on() {
  return on.load(std::memory_order_relaxed);
}

// Collective, at the end of MPI_Init. It does nothing unless HEAR_RECORD is set.
void begin(Context& world);
// At the start of MPI_Finalize.
void finish();

// The operations of one call or request, by their numbers in the file; 0 stands for none.
struct Started {
  std::uint64_t receive = 0;
  std::uint64_t other = 0;
};

// A collective's line in the recording, without its communicator.
struct CollectiveLine {
  std::string name;  // empty for a reduction on an intercommunicator, which is only counted
  std::string arguments;
  std::size_t blocks = 0;  // how many blocks `arguments` lists
};

// One of the program's calls. While it lives, the rank is not computing. It ends by waiting for the
// operations that it started and gave to no request, and for the requests that it saw complete.
class Call {
 public:
  // If `persistent` is given, the call's collective is stored there and not recorded as started.
  explicit Call(CollectiveLine* persistent = nullptr) : described(persistent) {
    if (is_on()) enter();
  }
  ~Call() {
    if (entered_) leave();
  }
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;

  // Null on a thread that is inside no such call.
  static Call* current();

  Started started;
  std::set<std::uint64_t> completed;  // MPICH reports them again in each iteration of a long wait
  CollectiveLine* const described;

 private:
  void enter() noexcept;
  void leave() noexcept;

  Call* outer_ = nullptr;
  bool entered_ = false;
};

// The hooks below need checked arguments, and are called through `if_on`. Most record nothing on a
// thread without a Call, as in a session's call that began before MPI_Init returned.
void if_on(const auto& hook) {
  if (is_on()) hook();
}

// Requests. `take_started` moves the current call's operations to a request.
Started take_started();
void note_complete(const Started& started);
void note_outcome(const Started& started, const Outcome& outcome);  // with or without a Call

// Messages. A matched probe is recorded as the message's receive.
void note_send(const Side& side, Mode mode);
void note_receive(const Side& side);
void note_received(const Outcome& outcome);  // for the call's own receive
void note_probe(const Side& side, const Outcome& found, bool takes_message);

// Collectives.
void note_reduction(Context& context, const Reduction& reduction, const Route& route);
void note_barrier(Context& context);
void note_constructor(Context& parent);
void note_broadcast(Context& context, const Blocks& data, int root);
void note_gather(Context& context, const Blocks& sent, const Blocks& received, int root);
void note_scatter(Context& context, const Blocks& sent, const Blocks& received, int root);
void note_allgather(Context& context, const Blocks& sent, const Blocks& received);
void note_alltoall(Context& context, const Blocks& sent, const Blocks& received);
void note_neighbours(Context& context, MPI_Comm comm, const Blocks& sent, const Blocks& received);

void note_collective(Context& context, const CollectiveLine& collective);

// Counts a call that a recording cannot show, such as one-sided calls and collective I/O. The file
// lists these as "omitted unprotected". It works with or without a Call.
void note_unrecordable();

void note_poll(const void* key, bool found, std::chrono::steady_clock::duration library_time);

// Returns `look()`, which is a test or a probe that does not block. `found(result)` says whether it
// found anything, and `key` is the same in each iteration of a loop that polls for one thing.
auto poll(const void* key, const auto& look, const auto& found) {
  if (!is_on()) return look();
  const auto begin = std::chrono::steady_clock::now();
  const auto result = look();
  const auto library_time = std::chrono::steady_clock::now() - begin;
  note_poll(key, found(result), library_time);
  return result;
}

}  // namespace record
}  // namespace hear::shim

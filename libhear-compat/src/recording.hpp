// HEAR_RECORD: what the wrappers tell of the program's calls. When it is off, or on another rank
// than 0, a hook is one test of a flag.
#pragma once

#include <atomic>
#include <utility>

#include "real.hpp"

namespace hear::shim {

class Context;
struct Blocks;
struct Reduction;
struct Route;
struct Side;

// The first call clears it, unless this rank records.
inline std::atomic<bool> may_record = true;

enum class Form { blocking, nonblocking, persistent };

// While one lives, the rank is not computing. It gives its form to a collective noted meanwhile.
class Recorded {
 public:
  // A persistent call must have set `request` when this ends.
  explicit Recorded(Form form = Form::blocking, const MPI_Request* request = nullptr)
      : form_(form),
        request_(request),
        active_(may_record.load(std::memory_order_relaxed) && enter()) {}
  ~Recorded() {
    if (active_) leave();
  }
  Recorded(const Recorded&) = delete;
  Recorded& operator=(const Recorded&) = delete;

 private:
  static bool enter() noexcept;
  void leave() const noexcept;

  Form form_;
  const MPI_Request* request_;
  bool active_;
};

// Inside a Recorded, these two call `note` if this rank records.
void if_recording(const auto& note) {
  if (may_record.load(std::memory_order_relaxed)) note();
}

template <typename Value>
Value&& noting(Value&& value, const auto& note) {
  if_recording(note);
  return std::forward<Value>(value);
}

// These take arguments that have been checked.
void note_reduction(Context& context, const Reduction& reduction, const Route& route);
void note_barrier(MPI_Comm comm);
void note_broadcast(Context& context, const Blocks& data, int root);
void note_gather(Context& context, const Blocks& sent, const Blocks& received, int root);
void note_scatter(Context& context, const Blocks& sent, const Blocks& received, int root);
void note_allgather(Context& context, const Blocks& sent, const Blocks& received);
void note_alltoall(Context& context, const Blocks& sent, const Blocks& received);
void note_neighbours(Context& context, MPI_Comm comm, const Blocks& sent, const Blocks& received);
void note_send(const Side& side, bool overlap);
void note_start(const MPI_Request* request);
void note_free(const MPI_Request* request);
void note_wait();

template <typename Sent>
Sent&& noted(Sent&& side, bool overlap) {
  return noting(std::forward<Sent>(side), [&] { note_send(side, overlap); });
}

// Writes the file, and ends the recording.
void write_recording();

}  // namespace hear::shim

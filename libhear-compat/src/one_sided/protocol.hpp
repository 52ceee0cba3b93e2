// The messages between the origin and the target of an access, on the window's own context.
//
// An origin sends requests, and the target serves those of each origin in order. A short access is
// one message: a Request, the data, and the description of the target's datatype. What does not fit
// goes in messages of its own, whose tags hold the request's number.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "message/messages.hpp"

namespace hear::shim::one_sided {

enum class Kind : std::uint16_t {
  // Accesses. Those that fetch are answered with the data, or with an empty message if they are out
  // of range.
  put,
  get,
  accumulate,
  get_accumulate,
  compare_and_swap,
  // Synchronisations. Each is answered with an int: the first error among the puts and accumulates
  // since the previous one.
  lock_shared,
  lock_for_all,  // shared, as a part of MPI_Win_lock_all
  lock_exclusive,
  flush,
  unlock,
  complete,
  // From the target itself, when the window is freed.
  stop,
};

constexpr bool fetches(Kind kind) {
  return kind == Kind::get || kind == Kind::get_accumulate || kind == Kind::compare_and_swap;
}

// Below every library's eager limit, so that the target never waits for the rest of a request.
inline constexpr std::size_t kLongestRequestBytes = 3968;

struct Request {
  bool holds_description() const {
    return sizeof(Request) + description_bytes <= kLongestRequestBytes;
  }
  bool is_short() const {
    return sizeof(Request) + description_bytes + bytes <= kLongestRequestBytes;
  }

  Kind kind = Kind::flush;
  std::uint16_t data_bytes = 0;  // in this message
  std::uint32_t number = 0;
  // Predefined handles have the same Fortran value on all ranks.
  MPI_Fint op = 0;
  MPI_Fint basic_type = 0;
  MPI_Aint displacement = 0;
  MPI_Aint offset_bytes = 0;  // from there to the data, if it is contiguous
  std::size_t bytes = 0;
  std::size_t description_bytes = 0;  // 0 if the data is contiguous
};
static_assert(sizeof(Request) % alignof(std::max_align_t) == 0, "the data is reduced in place");

inline constexpr std::int64_t kRequestTag = 0;
inline constexpr std::int64_t kPostTag = 1;  // the sender has called MPI_Win_post

enum class Part { description = 1, data, reply };

constexpr Address address_of(int peer, const Request& request, Part part) {
  return {peer, 4 * (std::int64_t{request.number} + 1) + static_cast<int>(part)};
}

using Bytes = std::vector<std::byte>;

template <typename Value>
Bytes bytes_of(const Value& value) {
  const auto bytes = std::as_bytes(std::span(&value, 1));
  return {bytes.begin(), bytes.end()};
}

// Starts a send, and keeps the bytes alive until it has ended. The caller need not wait.
void send_bytes(const std::shared_ptr<Context>& context, Address to, Bytes bytes,
                bool may_be_held = false);

// Returns a message's error if that is MPI_SUCCESS or a mismatch of lengths or types. Any other
// error, such as a failed authentication, ends the job: a passive target has no call to report it
// to, and cannot tell which origin is waiting for an answer.
int mismatch_or_abort(int message_error);

}  // namespace hear::shim::one_sided

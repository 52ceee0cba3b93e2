// Every point-to-point call. Those on a communicator without keys go to the library, if allowed.
#include <algorithm>

#include "base/failure.hpp"
#include "message/point_to_point.hpp"
#include "runtime/record_hooks.hpp"
#include "runtime/registry.hpp"

namespace hear::shim {
namespace {

template <typename Handle>
Handle& out(Handle* pointer) {
  if (pointer == nullptr) throw Refusal{MPI_ERR_ARG};
  return *pointer;
}

// MPI_Start knows no communicator, so a refusal is left for the wait to report.
MPI_Request restart_send(const char* call, const Side& side, Mode mode) {
  try {
    return begin_send(call, side, mode);
  } catch (const Refusal& refusal) {
    const Promise promise(call, side.comm);
    promise.fulfil({.error = refusal.error_class});
    return promise.request();
  }
}

MPI_Request persistent_send(const char* call, const Side& side, Mode mode) {
  return make_persistent(side.context, [=] { return restart_send(call, side, mode); });
}

MPI_Request persistent_receive(const char* call, const Side& side) {
  return make_persistent(side.context, [=] { return begin_receive(call, side); });
}

Side probing(MPI_Comm comm, int peer, int tag) {
  return {comm, true, nullptr, 0, MPI_BYTE, peer, tag};
}

// Between two of the streams that MPIX_Stream_comm_create_multiplex gave the ranks.
[[maybe_unused]] Side on_streams(Side side, int source_stream, int target_stream) {
  if (std::min(source_stream, target_stream) < 0 ||
      std::max(source_stream, target_stream) > UINT8_MAX) {
    throw Refusal{MPI_ERR_ARG, "the shim takes stream indices from 0 to 255"};
  }
  side.address.streams = {static_cast<std::uint8_t>(source_stream),
                          static_cast<std::uint8_t>(target_stream)};
  return side;
}

}  // namespace
}  // namespace hear::shim

using namespace hear::shim;

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types, names and parameter lists.

// `body` is in parentheses, and may use `call`. `arguments` are the parameters' names.
#define HEAR_SEALED_AS(name, body, arguments, ...)                       \
  HEAR_IF_HAS(                                                           \
      name, HEAR_WRAP(name, __VA_ARGS__) {                               \
        const char* call = #name;                                        \
        if (!is_sealed(call, comm)) return HEAR_NEXT(P##name) arguments; \
        const record::Call recorded;                                     \
        return guarded(call, comm, [&] { body; });                       \
      })

#define HEAR_SEALED(name, ...) HEAR_SEALED_AS(MPI_##name, __VA_ARGS__)

#define HEAR_OUT Side(comm, false, buffer, count, type, peer, tag)
#define HEAR_IN Side(comm, true, buffer, count, type, peer, tag)

#define HEAR_SIDE(Buffer, Count) \
  Buffer *buffer, Count count, MPI_Datatype type, int peer, int tag, MPI_Comm comm

#define HEAR_SENDS(name, immediate, large, Count, mode)                                      \
  HEAR_SEALED(name##large, (send(HEAR_OUT, mode)), (buffer, count, type, peer, tag, comm),   \
              HEAR_SIDE(const void, Count))                                                  \
  HEAR_SEALED(immediate##large, (out(request) = begin_send(call, HEAR_OUT, mode)),           \
              (buffer, count, type, peer, tag, comm, request), HEAR_SIDE(const void, Count), \
              MPI_Request* request)                                                          \
  HEAR_SEALED(name##_init##large, (out(request) = persistent_send(call, HEAR_OUT, mode)),    \
              (buffer, count, type, peer, tag, comm, request), HEAR_SIDE(const void, Count), \
              MPI_Request* request)

#define HEAR_APART HEAR_OUT, Side(comm, true, target, room, target_type, source, source_tag), false
#define HEAR_REPLACING HEAR_OUT, Side(comm, true, buffer, count, type, source, source_tag), true

// `last` is the status or the request.
#define HEAR_EXCHANGES(name, large, Count, Last, apart, replacing)                                 \
  HEAR_SEALED(                                                                                     \
      name##large, apart,                                                                          \
      (buffer, count, type, peer, tag, target, room, target_type, source, source_tag, comm, last), \
      const void* buffer, Count count, MPI_Datatype type, int peer, int tag, void* target,         \
      Count room, MPI_Datatype target_type, int source, int source_tag, MPI_Comm comm, Last* last) \
  HEAR_SEALED(name##_replace##large, replacing,                                                    \
              (buffer, count, type, peer, tag, source, source_tag, comm, last), void* buffer,      \
              Count count, MPI_Datatype type, int peer, int tag, int source, int source_tag,       \
              MPI_Comm comm, Last* last)

#define HEAR_MATCHED(name, Count, Last, body)                                                  \
  HEAR_IF_HAS(                                                                                 \
      MPI_##name, HEAR_WRAP(MPI_##name, void* buffer, Count count, MPI_Datatype type,          \
                            MPI_Message* message, Last* last) {                                \
        MPI_Comm comm = message != nullptr ? comm_of(*message) : MPI_COMM_NULL;                \
        if (comm == MPI_COMM_NULL) return HEAR_REAL(name)(buffer, count, type, message, last); \
        const record::Call recorded;                                                           \
        return guarded("MPI_" #name, comm, [&] { body; });                                     \
      })

#define HEAR_STREAM(side) on_streams(side, source_stream, target_stream)

// `last` is the status or the request.
#define HEAR_ON_STREAMS(name, Buffer, Count, Last, body)                                     \
  HEAR_SEALED_AS(MPIX_Stream_##name, body,                                                   \
                 (buffer, count, type, peer, tag, comm, source_stream, target_stream, last), \
                 HEAR_SIDE(Buffer, Count), int source_stream, int target_stream, Last* last)

#define HEAR_MESSAGES(large, Count)                                                            \
  HEAR_SENDS(Send, Isend, large, Count, Mode::standard)                                        \
  HEAR_SENDS(Rsend, Irsend, large, Count, Mode::standard)                                      \
  HEAR_SENDS(Ssend, Issend, large, Count, Mode::synchronous)                                   \
  HEAR_SENDS(Bsend, Ibsend, large, Count, Mode::buffered)                                      \
  HEAR_SEALED(Recv##large, (receive(HEAR_IN, status)),                                         \
              (buffer, count, type, peer, tag, comm, status), HEAR_SIDE(void, Count),          \
              MPI_Status* status)                                                              \
  HEAR_SEALED(Irecv##large, (out(request) = begin_receive(call, HEAR_IN)),                     \
              (buffer, count, type, peer, tag, comm, request), HEAR_SIDE(void, Count),         \
              MPI_Request* request)                                                            \
  HEAR_SEALED(Recv_init##large, (out(request) = persistent_receive(call, HEAR_IN)),            \
              (buffer, count, type, peer, tag, comm, request), HEAR_SIDE(void, Count),         \
              MPI_Request* request)                                                            \
  HEAR_EXCHANGES(Sendrecv, large, Count, MPI_Status, (send_and_receive(HEAR_APART, last)),     \
                 (send_and_receive(HEAR_REPLACING, last)))                                     \
  HEAR_MATCHED(Mrecv##large, Count, MPI_Status,                                                \
               (receive_matched(message, buffer, count, type, last)))                          \
  HEAR_MATCHED(Imrecv##large, Count, MPI_Request,                                              \
               (out(last) = begin_receive_matched(message, buffer, count, type)))              \
  HEAR_EXCHANGES(Isendrecv, large, Count, MPI_Request,                                         \
                 (out(last) = begin_send_and_receive(call, HEAR_APART)),                       \
                 (out(last) = begin_send_and_receive(call, HEAR_REPLACING)))                   \
  HEAR_SEALED_AS(MPIX_Stream_send##large, (send(HEAR_STREAM(HEAR_OUT), Mode::standard)),       \
                 (buffer, count, type, peer, tag, comm, source_stream, target_stream),         \
                 HEAR_SIDE(const void, Count), int source_stream, int target_stream)           \
  HEAR_ON_STREAMS(isend##large, const void, Count, MPI_Request,                                \
                  (out(last) = begin_send(call, HEAR_STREAM(HEAR_OUT), Mode::standard)))       \
  HEAR_ON_STREAMS(recv##large, void, Count, MPI_Status, (receive(HEAR_STREAM(HEAR_IN), last))) \
  HEAR_ON_STREAMS(irecv##large, void, Count, MPI_Request,                                      \
                  (out(last) = begin_receive(call, HEAR_STREAM(HEAR_IN))))

// NOLINTEND(bugprone-macro-parentheses)

HEAR_MESSAGES(, int)
HEAR_MESSAGES(_c, MPI_Count)

HEAR_SEALED(Probe, (wait_for(probing(comm, peer, tag), nullptr, status)), (peer, tag, comm, status),
            int peer, int tag, MPI_Comm comm, MPI_Status* status)
HEAR_SEALED(Mprobe, (wait_for(probing(comm, peer, tag), &out(message), status)),
            (peer, tag, comm, message, status), int peer, int tag, MPI_Comm comm,
            MPI_Message* message, MPI_Status* status)
HEAR_SEALED(Iprobe, (out(found) = look_for(probing(comm, peer, tag), nullptr, status)),
            (peer, tag, comm, found, status), int peer, int tag, MPI_Comm comm, int* found,
            MPI_Status* status)
HEAR_SEALED(Improbe, (out(found) = look_for(probing(comm, peer, tag), &out(message), status)),
            (peer, tag, comm, found, message, status), int peer, int tag, MPI_Comm comm, int* found,
            MPI_Message* message, MPI_Status* status)

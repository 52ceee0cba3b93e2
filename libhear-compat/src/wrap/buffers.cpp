// Attaching, detaching and flushing the buffer of the process, of a communicator or of a session.
// The library gets each call too, so that it checks the arguments and remembers the address.
#include "base/failure.hpp"
#include "runtime/progress.hpp"
#include "runtime/registry.hpp"
#include "runtime/requests.hpp"
#include "runtime/sessions.hpp"

namespace hear::shim {
namespace {

// Null where the shim sends no buffered message.
using SharedBuffer = std::shared_ptr<SendBuffer>;

[[maybe_unused]] SharedBuffer buffer_of_comm(MPI_Comm comm) {
  const std::shared_ptr<Context> context = find_context(comm);
  if (!context || context->keyed_late) return nullptr;
  const MessageLock lock;
  if (!context->send_buffer) context->send_buffer = std::make_shared<SendBuffer>();
  return context->send_buffer;
}

#if HEAR_HAS_MPI_Session_attach_buffer
SharedBuffer buffer_of_session(MPI_Session handle) {
  const std::shared_ptr<Session> session = find_session(handle);
  return session ? session->send_buffer : nullptr;
}
#endif

bool is_automatic([[maybe_unused]] const void* address) {
#if defined(MPI_BUFFER_AUTOMATIC)
  return address == MPI_BUFFER_AUTOMATIC;
#else
  return false;
#endif
}

// These three take what the library returned.

int attached(int result, const SharedBuffer& buffer, const void* address, MPI_Count bytes) {
  if (result == MPI_SUCCESS && buffer)
    buffer->attach(is_automatic(address) ? SendBuffer::kUnlimited : bytes);
  return result;
}

int detached(int result, const SharedBuffer& buffer) {
  if (result == MPI_SUCCESS && buffer) buffer->detach();
  return result;
}

[[maybe_unused]] int flushed(int result, const SharedBuffer& buffer) {
  if (result == MPI_SUCCESS && buffer) buffer->flush();
  return result;
}

[[maybe_unused]] int start_flush(const char* call, SendBuffer& buffer, MPI_Request* request) {
  return guarded(call, MPI_COMM_NULL, [&] {
    const Promise promise(call, MPI_COMM_NULL);
    *request = promise.request();
    buffer.when_flushed([promise] { promise.fulfil(); });
  });
}

}  // namespace
}  // namespace hear::shim

using namespace hear::shim;

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types, names and parameter lists.

// `buffer` is an expression for the SendBuffer. The owner's parameter and its name, each followed
// by a comma, are in parentheses, and are empty for the buffer of the process.
#define HEAR_LIST(...) __VA_ARGS__

#define HEAR_ATTACH(name, Count, buffer, Owner, owner)                                            \
  HEAR_IF_HAS(                                                                                    \
      MPI_##name, HEAR_WRAP(MPI_##name, HEAR_LIST Owner void* address, Count bytes) {             \
        return attached(HEAR_REAL(name)(HEAR_LIST owner address, bytes), buffer, address, bytes); \
      })

#define HEAR_DETACH(name, Count, buffer, Owner, owner)                                 \
  HEAR_IF_HAS(                                                                         \
      MPI_##name, HEAR_WRAP(MPI_##name, HEAR_LIST Owner void* address, Count* bytes) { \
        return detached(HEAR_REAL(name)(HEAR_LIST owner address, bytes), buffer);      \
      })

#define HEAR_BUFFER(attach, detach, iflush, buffer, Owner, owner)                            \
  HEAR_ATTACH(attach, int, buffer, Owner, owner)                                             \
  HEAR_ATTACH(attach##_c, MPI_Count, buffer, Owner, owner)                                   \
  HEAR_DETACH(detach, int, buffer, Owner, owner)                                             \
  HEAR_DETACH(detach##_c, MPI_Count, buffer, Owner, owner)                                   \
  HEAR_IF_HAS(                                                                               \
      MPI_##iflush, HEAR_WRAP(MPI_##iflush, HEAR_LIST Owner MPI_Request* request) {          \
        const SharedBuffer known = buffer;                                                   \
        if (!known || request == nullptr) return HEAR_REAL(iflush)(HEAR_LIST owner request); \
        return start_flush("MPI_" #iflush, *known, request);                                 \
      })

// NOLINTEND(bugprone-macro-parentheses)

HEAR_BUFFER(Buffer_attach, Buffer_detach, Buffer_iflush, SendBuffer::of_process(), (), ())
HEAR_BUFFER(Comm_attach_buffer, Comm_detach_buffer, Comm_iflush_buffer, buffer_of_comm(comm),
            (MPI_Comm comm, ), (comm, ))
HEAR_BUFFER(Session_attach_buffer, Session_detach_buffer, Session_iflush_buffer,
            buffer_of_session(session), (MPI_Session session, ), (session, ))

#if HEAR_HAS_MPI_Buffer_flush
HEAR_WRAP(MPI_Buffer_flush, void) {
  return flushed(HEAR_REAL(Buffer_flush)(), SendBuffer::of_process());
}
#endif

#if HEAR_HAS_MPI_Comm_flush_buffer
HEAR_WRAP(MPI_Comm_flush_buffer, MPI_Comm comm) {
  return flushed(HEAR_REAL(Comm_flush_buffer)(comm), buffer_of_comm(comm));
}
#endif

#if HEAR_HAS_MPI_Session_flush_buffer
HEAR_WRAP(MPI_Session_flush_buffer, MPI_Session session) {
  return flushed(HEAR_REAL(Session_flush_buffer)(session), buffer_of_session(session));
}
#endif

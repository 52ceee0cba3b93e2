#include "wrap/buffers.hpp"

#include "runtime/registry.hpp"
#include "runtime/requests.hpp"

namespace hear::shim::wrap {
namespace {

bool is_automatic([[maybe_unused]] const void* address) {
#if defined(MPI_BUFFER_AUTOMATIC)
  return address == MPI_BUFFER_AUTOMATIC;
#else
  return false;
#endif
}

}  // namespace

SharedBuffer buffer_of_comm(MPI_Comm comm) {
  const std::shared_ptr<Context> context = find_context(comm);
  return context && !context->keyed_late ? SendBuffer::kept_in(context->send_buffer) : nullptr;
}

#if HEAR_HAS_MPI_Session_attach_buffer
SharedBuffer buffer_of_session(MPI_Session handle) {
  const std::shared_ptr<Session> session = find_session(handle);
  return session ? SendBuffer::kept_in(session->send_buffer) : nullptr;
}
#endif

int attach(const Invocation& call, const SharedBuffer& buffer, const void* address,
           MPI_Count bytes) {
  const int result = call.forward();
  if (result == MPI_SUCCESS && buffer)
    buffer->attach(is_automatic(address) ? SendBuffer::kUnlimited : bytes);
  return result;
}

int detach(const Invocation& call, const SharedBuffer& buffer) {
  const int result = call.forward();
  if (result == MPI_SUCCESS && buffer) buffer->detach();
  return result;
}

int flush(const Invocation& call, const SharedBuffer& buffer) {
  const int result = call.forward();
  if (result == MPI_SUCCESS && buffer) buffer->start_flush()->wait();
  return result;
}

int start_flush(const Invocation& call, const SharedBuffer& buffer, MPI_Request* request) {
  if (!buffer || request == nullptr) return call.forward();
  return guarded(call.name, MPI_COMM_NULL,
                 [&] { *request = make_request(nullptr, buffer->start_flush()); });
}

}  // namespace hear::shim::wrap

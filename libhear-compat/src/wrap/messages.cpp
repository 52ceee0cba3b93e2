#include "wrap/messages.hpp"

#include "runtime/requests.hpp"
#include "wrap/guards.hpp"

namespace hear::shim::wrap {
namespace {

using ContextPtr = std::shared_ptr<Context>;

// On MPICH, a null status is not an ignored one.
MPI_Status* checked(MPI_Status* status) {
  return status == MPI_STATUS_IGNORE ? status : &output(status);
}

Side probing(const ContextPtr& context, int peer, int tag) {
  return {context, Direction::in, {nullptr, 0, MPI_BYTE, peer, tag}};
}

// `use(context, data)` receives a message that one of the shim's probes took. Any other is the
// library's.
int with_matched(const Invocation& call, void* buffer, MPI_Count count, MPI_Datatype type,
                 const MPI_Message* message, const auto& use) {
  const ContextPtr context = message != nullptr ? context_of(*message) : nullptr;
  if (!context) return call.forward();
  const record::Call recorded;
  return guarded(call.name, *context,
                 [&] { use(context, Layout(buffer, count, type, context->private_comm)); });
}

}  // namespace

int blocking_send(const Invocation& call, Mode mode, const MessageArguments& out, MPI_Comm comm) {
  return with_context(call, comm, [&](const ContextPtr& context) {
    complete(*begin_send({context, Direction::out, out}, mode, true), MPI_STATUS_IGNORE);
  });
}

int nonblocking_send(const Invocation& call, Mode mode, const MessageArguments& out, MPI_Comm comm,
                     MPI_Request* request) {
  return with_context(call, comm, [&](const ContextPtr& context) {
    MPI_Request& handle = output(request);
    handle = make_request(context, begin_send({context, Direction::out, out}, mode, false));
  });
}

int persistent_send(const Invocation& call, Mode mode, const MessageArguments& out, MPI_Comm comm,
                    MPI_Request* request) {
  return with_context(call, comm, [&](const ContextPtr& context) {
    MPI_Request& handle = output(request);
    handle = make_persistent(context, [side = Side(context, Direction::out, out), mode] {
      return begin_send(side, mode, false);
    });
  });
}

int exchange(const Invocation& call, const MessageArguments& out, const MessageArguments& in,
             bool replacing, MPI_Comm comm, MPI_Status* last) {
  return with_context(call, comm, [&](const ContextPtr& context) {
    MPI_Status* status = checked(last);
    complete(*begin_send_and_receive({context, Direction::out, out}, {context, Direction::in, in},
                                     replacing, true),
             status);
  });
}

int exchange(const Invocation& call, const MessageArguments& out, const MessageArguments& in,
             bool replacing, MPI_Comm comm, MPI_Request* last) {
  return with_context(call, comm, [&](const ContextPtr& context) {
    MPI_Request& handle = output(last);
    handle = make_request(context,
                          begin_send_and_receive({context, Direction::out, out},
                                                 {context, Direction::in, in}, replacing, false));
  });
}

int recv(const Invocation& call, void* buffer, MPI_Count count, MPI_Datatype type, int peer,
         int tag, MPI_Comm comm, MPI_Status* status) {
  return with_context(call, comm, [&](const ContextPtr& context) {
    const Side side(context, Direction::in, {buffer, count, type, peer, tag});
    checked(status);
    complete(*begin_receive(side, true), status);
  });
}

int irecv(const Invocation& call, void* buffer, MPI_Count count, MPI_Datatype type, int peer,
          int tag, MPI_Comm comm, MPI_Request* request) {
  return with_context(call, comm, [&](const ContextPtr& context) {
    const Side side(context, Direction::in, {buffer, count, type, peer, tag});
    MPI_Request& handle = output(request);
    handle = make_request(context, begin_receive(side, false));
  });
}

int recv_init(const Invocation& call, void* buffer, MPI_Count count, MPI_Datatype type, int peer,
              int tag, MPI_Comm comm, MPI_Request* request) {
  return with_context(call, comm, [&](const ContextPtr& context) {
    const Side side(context, Direction::in, {buffer, count, type, peer, tag});
    MPI_Request& handle = output(request);
    handle = make_persistent(context, [side] { return begin_receive(side, false); });
  });
}

int probe(const Invocation& call, int peer, int tag, MPI_Comm comm, MPI_Status* status) {
  return with_context(call, comm, [&](const ContextPtr& context) {
    wait_for(probing(context, peer, tag), nullptr, checked(status));
  });
}

int iprobe(const Invocation& call, int peer, int tag, MPI_Comm comm, int* found,
           MPI_Status* status) {
  return with_context(call, comm, [&](const ContextPtr& context) {
    int& flag = output(found);
    flag = look_for(probing(context, peer, tag), nullptr, checked(status)) ? 1 : 0;
  });
}

int mprobe(const Invocation& call, int peer, int tag, MPI_Comm comm, MPI_Message* message,
           MPI_Status* status) {
  return with_context(call, comm, [&](const ContextPtr& context) {
    wait_for(probing(context, peer, tag), &output(message), checked(status));
  });
}

int improbe(const Invocation& call, int peer, int tag, MPI_Comm comm, int* found,
            MPI_Message* message, MPI_Status* status) {
  return with_context(call, comm, [&](const ContextPtr& context) {
    int& flag = output(found);
    flag = look_for(probing(context, peer, tag), &output(message), checked(status)) ? 1 : 0;
  });
}

int mrecv(const Invocation& call, void* buffer, MPI_Count count, MPI_Datatype type,
          MPI_Message* message, MPI_Status* status) {
  return with_matched(call, buffer, count, type, message,
                      [&](const ContextPtr&, const Layout& data) {
                        checked(status);
                        complete(*begin_receive_matched(*message, data, true), status);
                      });
}

int imrecv(const Invocation& call, void* buffer, MPI_Count count, MPI_Datatype type,
           MPI_Message* message, MPI_Request* request) {
  return with_matched(
      call, buffer, count, type, message, [&](const ContextPtr& context, const Layout& data) {
        MPI_Request& handle = output(request);
        handle = make_request(context, begin_receive_matched(*message, data, false));
      });
}

}  // namespace hear::shim::wrap

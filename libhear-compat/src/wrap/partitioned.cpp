#include "wrap/partitioned.hpp"

#include "message/partitioned.hpp"
#include "wrap/guards.hpp"

namespace hear::shim::wrap {
namespace {

template <typename Partitioned>
int make(const Invocation& call, Direction direction, int partitions, const MessageArguments& given,
         MPI_Comm comm, MPI_Request* request) {
  return with_context(call, comm, [&](const std::shared_ptr<Context>& context) {
    MPI_Request& handle = output(request);
    handle = make_persistent(context, std::make_shared<Partitioned>(
                                          Partitioning(context, direction, partitions, given)));
    record::if_on(record::note_unrecordable);
  });
}

// Runs `use(partitioned, is_active)`. A request that is the library's own is not valid, or was
// allowed to reach another job.
template <typename Partitioned>
int with_request(const Invocation& call, MPI_Request handle, const auto& use) {
  const ShimRequest* request = find_request(handle);
  if (request == nullptr) return call.forward();
  const auto body = [&] {
    auto* partitioned = dynamic_cast<Partitioned*>(request->persistent.get());
    if (partitioned == nullptr) throw Refusal{MPI_ERR_REQUEST};
    use(*partitioned, request->is_active());
  };
  return request->errors ? guarded(call.name, *request->errors, body)
                         : guarded(call.name, MPI_COMM_NULL, body);
}

int with_active_send(const Invocation& call, MPI_Request handle, const auto& use) {
  return with_request<PartitionedSend>(call, handle, [&](PartitionedSend& send, bool is_active) {
    if (!is_active) throw Refusal{MPI_ERR_REQUEST};
    use(send);
    record::if_on(record::note_unrecordable);
  });
}

}  // namespace

int psend_init(const Invocation& call, const void* buffer, int partitions, MPI_Count count,
               MPI_Datatype type, int peer, int tag, MPI_Comm comm, MPI_Info,
               MPI_Request* request) {
  return make<PartitionedSend>(call, Direction::out, partitions, {buffer, count, type, peer, tag},
                               comm, request);
}

int precv_init(const Invocation& call, void* buffer, int partitions, MPI_Count count,
               MPI_Datatype type, int peer, int tag, MPI_Comm comm, MPI_Info,
               MPI_Request* request) {
  return make<PartitionedReceive>(call, Direction::in, partitions, {buffer, count, type, peer, tag},
                                  comm, request);
}

int pready(const Invocation& call, int partition, MPI_Request handle) {
  return pready_range(call, partition, partition, handle);
}

int pready_range(const Invocation& call, int first, int last, MPI_Request handle) {
  return with_active_send(call, handle,
                          [&](PartitionedSend& send) { send.send_range(first, last); });
}

int pready_list(const Invocation& call, int count, const int* partitions, MPI_Request handle) {
  return with_active_send(call, handle, [&](PartitionedSend& send) {
    if (count < 0 || (count > 0 && partitions == nullptr)) throw Refusal{MPI_ERR_ARG};
    send.send_list({partitions, static_cast<std::size_t>(count)});
  });
}

int parrived(const Invocation& call, MPI_Request handle, int partition, int* flag) {
  return with_request<PartitionedReceive>(
      call, handle, [&](const PartitionedReceive& receive, bool is_active) {
        int& arrived = output(flag);
        arrived = !is_active || receive.has_arrived(partition) ? 1 : 0;
      });
}

}  // namespace hear::shim::wrap

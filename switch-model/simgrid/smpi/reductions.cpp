// The program's reductions, which the model encrypts and reduces. SMPI runs those that the model
// cannot, as messages, and reports bad arguments.
#include <algorithm>
#include <numeric>
#include <span>

#include "interception.hpp"

namespace hear::sim::smpi {
namespace {

template <typename Handle, typename Value>
std::optional<Value> look_up(const std::map<Handle, Value>& table, Handle handle) {
  const auto found = table.find(handle);
  return found == table.end() ? std::nullopt : std::optional(found->second);
}

std::optional<Dtype> dtype_of(MPI_Datatype datatype) {
  static const auto& kTable = *new auto([] {
    std::map<MPI_Datatype, Dtype> table;
    const auto add = [&](Dtype dtype, std::initializer_list<MPI_Datatype> datatypes) {
      for (MPI_Datatype each : datatypes) table[each] = dtype;
    };
    add(Dtype::boolean, {MPI_C_BOOL, MPI_CXX_BOOL});
    add(Dtype::int8, {MPI_INT8_T, MPI_SIGNED_CHAR});
    add(Dtype::uint8, {MPI_UINT8_T, MPI_UNSIGNED_CHAR, MPI_BYTE});
    add(std::is_signed_v<char> ? Dtype::int8 : Dtype::uint8, {MPI_CHAR});
    add(Dtype::int16, {MPI_INT16_T, MPI_SHORT, MPI_INTEGER2});
    add(Dtype::uint16, {MPI_UINT16_T, MPI_UNSIGNED_SHORT});
    add(Dtype::int32, {MPI_INT32_T, MPI_INT, MPI_INTEGER4});
    add(Dtype::uint32, {MPI_UINT32_T, MPI_UNSIGNED});
    add(Dtype::int64,
        {MPI_INT64_T, MPI_LONG, MPI_LONG_LONG, MPI_INTEGER8, MPI_AINT, MPI_OFFSET, MPI_COUNT});
    add(Dtype::uint64, {MPI_UINT64_T, MPI_UNSIGNED_LONG, MPI_UNSIGNED_LONG_LONG});
    add(Dtype::float32, {MPI_FLOAT, MPI_REAL, MPI_REAL4});
    add(Dtype::float64, {MPI_DOUBLE, MPI_REAL8});
    add(Dtype::complex64, {MPI_C_FLOAT_COMPLEX, MPI_COMPLEX8});
    add(Dtype::complex128, {MPI_C_DOUBLE_COMPLEX, MPI_COMPLEX16});
    return table;
  }());
  return look_up(kTable, datatype);
}

std::optional<Op> op_of(MPI_Op op) {
  static const auto& kTable = *new std::map<MPI_Op, Op>{
      {MPI_SUM, Op::sum},   {MPI_PROD, Op::prod}, {MPI_MIN, Op::min}, {MPI_MAX, Op::max},
      {MPI_BXOR, Op::bxor}, {MPI_BAND, Op::band}, {MPI_BOR, Op::bor}, {MPI_LXOR, Op::lxor},
      {MPI_LAND, Op::land}, {MPI_LOR, Op::lor}};
  return look_up(kTable, op);
}

// A reduction as the program called it.
struct Arguments {
  const char* function;
  Action action;
  const void* send;
  void* receive;
  int count;
  MPI_Datatype datatype;
  MPI_Op op;
  MPI_Comm comm;
  int root = 0;
  std::optional<const int*> counts;     // the count of each member's block, in place of `count`
  std::optional<MPI_Request*> request;  // set for a nonblocking reduction
};

bool is_between_init_and_finalize() {
  int is_initialized = 0;
  PMPI_Initialized(&is_initialized);
  return is_initialized != 0 && !Job::current().own().has_finalized;
}

void count_as_messages(const std::string& what) {
  ++Job::current().outside.reductions[what];
}

std::optional<Signature> signature_of(const Arguments& call) {
  const std::optional<Dtype> dtype = dtype_of(call.datatype);
  const std::optional<Op> op = op_of(call.op);
  if (!op) {
    const bool finds_location = call.op == MPI_MINLOC || call.op == MPI_MAXLOC;
    count_as_messages(finds_location ? "MPI_MINLOC and MPI_MAXLOC"
                                     : "the program's own operations");
    return std::nullopt;
  }
  try {
    if (!dtype) refuse("no scheme has this type");
    require_defined(*dtype, *op);
  } catch (const Error&) {
    count_as_messages("types that no scheme has");
    return std::nullopt;
  }
  return Signature{call.action, static_cast<std::uint64_t>(call.count), *dtype, *op,
                   static_cast<std::uint32_t>(call.root)};
}

bool has_valid_arguments(const Arguments& call, const Place& place) {
  if (call.request == nullptr || call.counts == nullptr) return false;
  const bool has_counts = call.counts
                              ? *std::min_element(*call.counts, *call.counts + place.members) >= 0
                              : call.count > 0;
  const bool receives = call.action != Action::reduce || place.member == call.root;
  const bool has_room =
      call.receive != MPI_IN_PLACE && call.receive != call.send &&
      (call.receive != nullptr ||
       (call.counts && (*call.counts)[place.member] == 0 && call.send != MPI_IN_PLACE));
  return has_counts && call.root >= 0 && call.root < place.members && call.send != nullptr &&
         (receives ? has_room : call.send != MPI_IN_PLACE);
}

// The model's blocks are equal. For unequal ones it reduces the whole vector, of which each member
// keeps its own part. Returns the elements of the result that this member keeps.
Range divide(std::span<const int> counts, int member, Signature& signature) {
  if (std::ranges::count(counts, counts[0]) == std::ssize(counts)) {
    signature.count = counts[0];
    return {0, signature.count};
  }
  signature.action = Action::allreduce;
  signature.count = std::accumulate(counts.begin(), counts.end(), std::uint64_t{0});
  const std::uint64_t first =
      std::accumulate(counts.begin(), counts.begin() + member, std::uint64_t{0});
  return {first, first + counts[member]};
}

// False if the call is left to SMPI.
bool reduce_in_model(const Arguments& call) {
  if (!is_between_init_and_finalize()) return false;
  const Place place = place_in(call.comm);
  if (place.members == 0 || !has_valid_arguments(call, place)) return false;
  if (place.members == 1 && call.comm != MPI_COMM_WORLD) return false;  // it is only a copy
  std::optional<Signature> signature = signature_of(call);
  if (!signature) return false;
  Range kept{0, call.action == Action::reduce && place.member != call.root ? 0 : signature->count};
  if (call.counts) {
    kept =
        divide({*call.counts, static_cast<std::size_t>(place.members)}, place.member, *signature);
  }
  if (signature->count == 0) return false;

  const Unmeasured unmeasured;
  Job& job = Job::current();
  const std::size_t width = info(signature->dtype).bytes;
  PendingReduction reduction{call.function,
                             job.start(member_of(call.comm), *signature,
                                       call.send == MPI_IN_PLACE ? call.receive : call.send),
                             call.receive,
                             {kept.begin * width, kept.end * width}};
  if (!call.request) {
    job.complete(reduction);
    return true;
  }
  // The program's handle is that of a request that is never started, so Fortran can convert it like
  // any other.
  PMPI_Recv_init(nullptr, 0, MPI_BYTE, MPI_PROC_NULL, 0, MPI_COMM_WORLD, *call.request);
  job.own().reductions[**call.request] = std::move(reduction);
  return true;
}

int reduce(const Arguments& call, auto smpi_call) {
  return reduce_in_model(call) ? MPI_SUCCESS : while_blocked_in({call.function}, smpi_call);
}

int scan(const char* function, auto smpi_call) {
  count_as_messages("scans");
  return while_blocked_in({function}, smpi_call);
}

}  // namespace
}  // namespace hear::sim::smpi

using namespace hear::sim::smpi;
using hear::sim::Action;

int MPI_Allreduce(const void* sendbuf, void* recvbuf, int count, MPI_Datatype datatype, MPI_Op op,
                  MPI_Comm comm) {
  return reduce(
      {"MPI_Allreduce", Action::allreduce, sendbuf, recvbuf, count, datatype, op, comm},
      [&] { return SMPI_OWN(MPI_Allreduce)(sendbuf, recvbuf, count, datatype, op, comm); });
}

int MPI_Iallreduce(const void* sendbuf, void* recvbuf, int count, MPI_Datatype datatype, MPI_Op op,
                   MPI_Comm comm, MPI_Request* request) {
  return reduce({"MPI_Iallreduce",
                 Action::allreduce,
                 sendbuf,
                 recvbuf,
                 count,
                 datatype,
                 op,
                 comm,
                 0,
                 {},
                 request},
                [&] {
                  return SMPI_OWN(MPI_Iallreduce)(sendbuf, recvbuf, count, datatype, op, comm,
                                                  request);
                });
}

int MPI_Reduce(const void* sendbuf, void* recvbuf, int count, MPI_Datatype datatype, MPI_Op op,
               int root, MPI_Comm comm) {
  return reduce(
      {"MPI_Reduce", Action::reduce, sendbuf, recvbuf, count, datatype, op, comm, root},
      [&] { return SMPI_OWN(MPI_Reduce)(sendbuf, recvbuf, count, datatype, op, root, comm); });
}

int MPI_Ireduce(const void* sendbuf, void* recvbuf, int count, MPI_Datatype datatype, MPI_Op op,
                int root, MPI_Comm comm, MPI_Request* request) {
  return reduce({"MPI_Ireduce",
                 Action::reduce,
                 sendbuf,
                 recvbuf,
                 count,
                 datatype,
                 op,
                 comm,
                 root,
                 {},
                 request},
                [&] {
                  return SMPI_OWN(MPI_Ireduce)(sendbuf, recvbuf, count, datatype, op, root, comm,
                                               request);
                });
}

int MPI_Reduce_scatter_block(const void* sendbuf, void* recvbuf, int recvcount,
                             MPI_Datatype datatype, MPI_Op op, MPI_Comm comm) {
  return reduce({"MPI_Reduce_scatter_block", Action::reduce_scatter, sendbuf, recvbuf, recvcount,
                 datatype, op, comm},
                [&] {
                  return SMPI_OWN(MPI_Reduce_scatter_block)(sendbuf, recvbuf, recvcount, datatype,
                                                            op, comm);
                });
}

int MPI_Ireduce_scatter_block(const void* sendbuf, void* recvbuf, int recvcount,
                              MPI_Datatype datatype, MPI_Op op, MPI_Comm comm,
                              MPI_Request* request) {
  return reduce({"MPI_Ireduce_scatter_block",
                 Action::reduce_scatter,
                 sendbuf,
                 recvbuf,
                 recvcount,
                 datatype,
                 op,
                 comm,
                 0,
                 {},
                 request},
                [&] {
                  return SMPI_OWN(MPI_Ireduce_scatter_block)(sendbuf, recvbuf, recvcount, datatype,
                                                             op, comm, request);
                });
}

int MPI_Reduce_scatter(const void* sendbuf, void* recvbuf, const int* recvcounts,
                       MPI_Datatype datatype, MPI_Op op, MPI_Comm comm) {
  return reduce({"MPI_Reduce_scatter", Action::reduce_scatter, sendbuf, recvbuf, 0, datatype, op,
                 comm, 0, recvcounts},
                [&] {
                  return SMPI_OWN(MPI_Reduce_scatter)(sendbuf, recvbuf, recvcounts, datatype, op,
                                                      comm);
                });
}

int MPI_Ireduce_scatter(const void* sendbuf, void* recvbuf, const int* recvcounts,
                        MPI_Datatype datatype, MPI_Op op, MPI_Comm comm, MPI_Request* request) {
  return reduce({"MPI_Ireduce_scatter", Action::reduce_scatter, sendbuf, recvbuf, 0, datatype, op,
                 comm, 0, recvcounts, request},
                [&] {
                  return SMPI_OWN(MPI_Ireduce_scatter)(sendbuf, recvbuf, recvcounts, datatype, op,
                                                       comm, request);
                });
}

int MPI_Scan(const void* sendbuf, void* recvbuf, int count, MPI_Datatype datatype, MPI_Op op,
             MPI_Comm comm) {
  return scan("MPI_Scan",
              [&] { return SMPI_OWN(MPI_Scan)(sendbuf, recvbuf, count, datatype, op, comm); });
}

int MPI_Exscan(const void* sendbuf, void* recvbuf, int count, MPI_Datatype datatype, MPI_Op op,
               MPI_Comm comm) {
  return scan("MPI_Exscan",
              [&] { return SMPI_OWN(MPI_Exscan)(sendbuf, recvbuf, count, datatype, op, comm); });
}

int MPI_Iscan(const void* sendbuf, void* recvbuf, int count, MPI_Datatype datatype, MPI_Op op,
              MPI_Comm comm, MPI_Request* request) {
  return scan("MPI_Iscan", [&] {
    return SMPI_OWN(MPI_Iscan)(sendbuf, recvbuf, count, datatype, op, comm, request);
  });
}

int MPI_Iexscan(const void* sendbuf, void* recvbuf, int count, MPI_Datatype datatype, MPI_Op op,
                MPI_Comm comm, MPI_Request* request) {
  return scan("MPI_Iexscan", [&] {
    return SMPI_OWN(MPI_Iexscan)(sendbuf, recvbuf, count, datatype, op, comm, request);
  });
}

// Loaded behind the shim, it stands for the network: it sees what the shim hands to the library.
//
// SPY_TAMPER="FUNCTION RANK SKIP" flips a bit in what that rank sends through that function, once,
// after SKIP calls of it that carry data.
#include "spy.hpp"

#include <dlfcn.h>
#include <mpi.h>

#include <cstdlib>
#include <mutex>
#include <sstream>
#include <string>
#include <vector>

namespace {

std::mutex mutex;
std::vector<std::string>* records = nullptr;
std::vector<spy::Event>* logged = nullptr;
std::vector<spy::Packet>* captured = nullptr;
const spy::Editor* editor = nullptr;

template <typename Function>
Function* next(const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

void log_call(const char* function) {
  const std::lock_guard lock(mutex);
  if (logged != nullptr) logged->push_back({function, MPI_DATATYPE_NULL, MPI_OP_NULL, {}});
}

// Returns the rank that the library is to send it to.
int divert(const void* data, int bytes, int to, int tag, MPI_Comm comm) {
  const std::lock_guard lock(mutex);
  if (captured == nullptr) return to;
  captured->push_back({std::string(static_cast<const char*>(data), bytes), to, tag, comm});
  return MPI_PROC_NULL;
}

struct Tampering {
  Tampering() {
    const char* plan = std::getenv("SPY_TAMPER");
    if (plan != nullptr) std::istringstream(plan) >> function >> rank >> skip;
  }
  std::string function;
  int rank = -1;
  int skip = 0;
};

// Records what is sent, and returns it as the library gets it.
std::string intercept(const std::string& function, const void* data, int count, MPI_Datatype type) {
  if (count == 0) return {};
  int size = 0;
  int rank = 0;
  int has_world = 0;
  PMPI_Type_size(type, &size);
  PMPI_Initialized(&has_world);
  if (has_world != 0) PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
  auto* bytes = static_cast<char*>(const_cast<void*>(data));
  const std::size_t length = static_cast<std::size_t>(count) * size;
  const std::lock_guard lock(mutex);
  static Tampering plan;
  if (function == plan.function && rank == plan.rank && plan.skip-- == 0) bytes[length / 2] ^= 1;
  if (records != nullptr) records->emplace_back(bytes, length);
  return logged != nullptr ? std::string(bytes, length) : std::string();
}

void observe(const std::string& function, const void* data, int count, MPI_Datatype type,
             MPI_Op op) {
  const std::string bytes = intercept(function, data, count, type);
  const std::lock_guard lock(mutex);
  if (logged != nullptr && count != 0) logged->push_back({function, type, op, bytes});
}

}  // namespace

// Appends every payload to `payloads`, until it is called with null.
extern "C" void spy_record(std::vector<std::string>* payloads) {
  const std::lock_guard lock(mutex);
  records = payloads;
}

extern "C" void spy_log(std::vector<spy::Event>* events) {
  const std::lock_guard lock(mutex);
  logged = events;
}

extern "C" void spy_capture(std::vector<spy::Packet>* packets) {
  const std::lock_guard lock(mutex);
  captured = packets;
}

extern "C" void spy_inject(const spy::Packet& packet, MPI_Request* request) {
  next<decltype(PMPI_Isend)>("PMPI_Isend")(packet.bytes.data(),
                                           static_cast<int>(packet.bytes.size()), MPI_BYTE,
                                           packet.to, packet.tag, packet.comm, request);
}

extern "C" void spy_edit_broadcasts(const spy::Editor* edit) {
  const std::lock_guard lock(mutex);
  editor = edit;
}

// The shim's messages and broadcasts are of MPI_BYTE.
#define SPY_DIVERTED(name)                                                                    \
  extern "C" int PMPI_##name(const void* data, int count, MPI_Datatype type, int to, int tag, \
                             MPI_Comm comm, MPI_Request* request) {                           \
    static auto* const kReal = next<decltype(PMPI_##name)>("PMPI_" #name);                    \
    log_call(#name);                                                                          \
    intercept(#name, data, count, type);                                                      \
    return kReal(data, count, type, divert(data, count, to, tag, comm), tag, comm, request);  \
  }

SPY_DIVERTED(Isend)
SPY_DIVERTED(Issend)

extern "C" int PMPI_Wait(MPI_Request* request, MPI_Status* status) {
  static auto* const kReal = next<decltype(PMPI_Wait)>("PMPI_Wait");
  log_call("Wait");
  return kReal(request, status);
}

extern "C" int PMPI_Bcast(void* data, int count, MPI_Datatype type, int root, MPI_Comm comm) {
  static auto* const kReal = next<decltype(PMPI_Bcast)>("PMPI_Bcast");
  const int result = kReal(data, count, type, root, comm);
  const std::lock_guard lock(mutex);
  if (editor != nullptr) (*editor)({static_cast<char*>(data), static_cast<std::size_t>(count)});
  return result;
}

#define SPY(name, payload, operation, arguments, ...)                              \
  extern "C" int PMPI_##name(__VA_ARGS__) {                                        \
    static auto* const kReal =                                                     \
        reinterpret_cast<decltype(&PMPI_##name)>(dlsym(RTLD_NEXT, "PMPI_" #name)); \
    observe(#name, payload, count, type, operation);                               \
    return kReal arguments;                                                        \
  }

#define SPY_REDUCTION(name, arguments, ...)                                                     \
  SPY(name, in == MPI_IN_PLACE ? out : in, op, arguments, const void* in, void* out, int count, \
      MPI_Datatype type, MPI_Op op, __VA_ARGS__)

SPY_REDUCTION(Allreduce, (in, out, count, type, op, comm), MPI_Comm comm)
SPY_REDUCTION(Scan, (in, out, count, type, op, comm), MPI_Comm comm)
SPY_REDUCTION(Exscan, (in, out, count, type, op, comm), MPI_Comm comm)
SPY_REDUCTION(Reduce, (in, out, count, type, op, root, comm), int root, MPI_Comm comm)
SPY_REDUCTION(Iallreduce, (in, out, count, type, op, comm, request), MPI_Comm comm,
              MPI_Request* request)
SPY_REDUCTION(Ireduce, (in, out, count, type, op, root, comm, request), int root, MPI_Comm comm,
              MPI_Request* request)
SPY(Send, in, MPI_OP_NULL, (in, count, type, to, tag, comm), const void* in, int count,
    MPI_Datatype type, int to, int tag, MPI_Comm comm)
SPY(Sendrecv, in, MPI_OP_NULL,
    (in, count, type, to, tag, out, room, out_type, from, out_tag, comm, status), const void* in,
    int count, MPI_Datatype type, int to, int tag, void* out, int room, MPI_Datatype out_type,
    int from, int out_tag, MPI_Comm comm, MPI_Status* status)

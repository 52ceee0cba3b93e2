// Loaded behind the shim, it stands for the network: it sees what the shim hands to the library.
//
// SPY_TAMPER="FUNCTION RANK SKIP" flips a bit in what that rank sends through that function, once,
// after SKIP calls of it that carry data.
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

struct Tampering {
  Tampering() {
    const char* plan = std::getenv("SPY_TAMPER");
    if (plan != nullptr) std::istringstream(plan) >> function >> rank >> skip;
  }
  std::string function;
  int rank = -1;
  int skip = 0;
};

void observe(const std::string& function, const void* data, int count, MPI_Datatype type) {
  if (count == 0) return;
  int size = 0;
  int rank = 0;
  PMPI_Type_size(type, &size);
  PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
  auto* bytes = static_cast<char*>(const_cast<void*>(data));
  const std::size_t length = static_cast<std::size_t>(count) * size;
  const std::lock_guard lock(mutex);
  static Tampering plan;
  if (function == plan.function && rank == plan.rank && plan.skip-- == 0) bytes[length / 2] ^= 1;
  if (records != nullptr) records->emplace_back(bytes, length);
}

}  // namespace

// Appends every payload to `payloads`, until it is called with null.
extern "C" void spy_record(std::vector<std::string>* payloads) {
  const std::lock_guard lock(mutex);
  records = payloads;
}

#define SPY(name, payload, arguments, ...)                                         \
  extern "C" int PMPI_##name(__VA_ARGS__) {                                        \
    static auto* const kReal =                                                     \
        reinterpret_cast<decltype(&PMPI_##name)>(dlsym(RTLD_NEXT, "PMPI_" #name)); \
    observe(#name, payload, count, type);                                          \
    return kReal arguments;                                                        \
  }

#define SPY_REDUCTION(name, arguments, ...)                                                 \
  SPY(name, in == MPI_IN_PLACE ? out : in, arguments, const void* in, void* out, int count, \
      MPI_Datatype type, MPI_Op op, __VA_ARGS__)

SPY_REDUCTION(Allreduce, (in, out, count, type, op, comm), MPI_Comm comm)
SPY_REDUCTION(Scan, (in, out, count, type, op, comm), MPI_Comm comm)
SPY_REDUCTION(Exscan, (in, out, count, type, op, comm), MPI_Comm comm)
SPY_REDUCTION(Reduce, (in, out, count, type, op, root, comm), int root, MPI_Comm comm)
SPY_REDUCTION(Iallreduce, (in, out, count, type, op, comm, request), MPI_Comm comm,
              MPI_Request* request)
SPY(Send, in, (in, count, type, to, tag, comm), const void* in, int count, MPI_Datatype type,
    int to, int tag, MPI_Comm comm)
SPY(Sendrecv, in, (in, count, type, to, tag, out, room, out_type, from, out_tag, comm, status),
    const void* in, int count, MPI_Datatype type, int to, int tag, void* out, int room,
    MPI_Datatype out_type, int from, int out_tag, MPI_Comm comm, MPI_Status* status)

#include "io/access.hpp"

#include <algorithm>
#include <type_traits>

#include "io/exchange.hpp"

#if HEAR_HAS_MPI_File_write_at_c
#define HEAR_INDEPENDENT(name) PMPI_File_##name##_c
#else
#define HEAR_INDEPENDENT(name) PMPI_File_##name
#endif

namespace hear::shim {
namespace {

// The program's own mistakes are refused before any message, as the libraries do.
Layout checked(const File& file, const Access& access) {
  if (access.count < 0) throw Refusal{MPI_ERR_COUNT};
  require_committed(access.type, file.context->private_comm);
  if (access.pointer == Pointer::explicit_offset && access.offset < 0) throw Refusal{MPI_ERR_ARG};
  const bool writes = access.verb == Verb::write;
  if ((file.access_mode & (writes ? MPI_MODE_RDONLY : MPI_MODE_WRONLY)) != 0) {
    throw Refusal{writes ? MPI_ERR_READ_ONLY : MPI_ERR_ACCESS};
  }
  return {access.buffer, access.count, access.type, file.context->private_comm};
}

// Makes the access with the library's independent call. The library has already raised any error in
// the outcome.
Outcome access_independently(const File& file, const Access& access) {
  void* const buffer = const_cast<void*>(access.buffer);
  const auto count =
      static_cast<std::conditional_t<HEAR_HAS_MPI_File_write_at_c != 0, MPI_Count, int>>(
          access.count);
  const bool writes = access.verb == Verb::write;
  MPI_Status status{};
  const auto run = [&](auto* read, auto* write, auto... offset) {
    return writes ? write(file.handle, offset..., buffer, count, access.type, &status)
                  : read(file.handle, offset..., buffer, count, access.type, &status);
  };
  Outcome outcome;
  if (access.pointer == Pointer::explicit_offset) {
    outcome.error = run(HEAR_INDEPENDENT(read_at), HEAR_INDEPENDENT(write_at), access.offset);
  } else if (access.pointer == Pointer::individual) {
    outcome.error = run(HEAR_INDEPENDENT(read), HEAR_INDEPENDENT(write));
  } else {
    outcome.error = run(HEAR_INDEPENDENT(read_shared), HEAR_INDEPENDENT(write_shared));
  }
  MPI_Count bytes = 0;
  if (outcome.error == MPI_SUCCESS) PMPI_Get_elements_x(&status, MPI_BYTE, &bytes);
  outcome.bytes = static_cast<std::size_t>(std::max<MPI_Count>(bytes, 0));
  return outcome;
}

// Throws an error that the library has already raised. It keeps the library's error code, whose
// text says more than the error class does.
void throw_if_raised(int raised) {
  if (raised == MPI_SUCCESS) return;
  Refusal refusal(raised);
  refusal.was_raised = true;
  throw Refusal(refusal);
}

// The bytes of the file that the access covers, if the shim can tell which they are.
std::optional<Region> region_of(const File& file, const Access& access, std::size_t bytes) {
  MPI_Offset first = access.offset;
  if (!file.view.filetype || bytes == 0) return std::nullopt;
  if (access.pointer == Pointer::individual) {
    check_raised(PMPI_File_get_position(file.handle, &first));
  }
  return Region::in_view(file.view, first, bytes);
}

// Takes an access with gaps over from the library, if the shim can do just what it would. On views
// that interleave, the library's independent calls are slow, or rewrite each other's bytes.
bool take_over(Transfer& transfer, const Access& access, Region region) {
  File& file = *transfer.file;
  int is_atomic = 0;
  check_raised(PMPI_File_get_atomicity(file.handle, &is_atomic));
  if (region.is_contiguous() || is_atomic != 0 || !file.descriptor.open()) return false;
  const auto etypes = static_cast<MPI_Offset>(region.bytes() / file.view.etype_bytes);
  if (access.verb == Verb::read) {
    const Descriptor::Lock fresh(file.descriptor, 0, 1, false);  // NFS then asks its server
    const std::optional<off_t> size = file.descriptor.size();
    if (!size) return false;
    region.cut_at(*size);
  }
  if (access.pointer == Pointer::individual) {
    MPI_Offset first = 0;
    check_raised(PMPI_File_get_position(file.handle, &first));
    check_raised(PMPI_File_seek(file.handle, first + etypes, MPI_SEEK_SET));
  }
  transfer.region = std::move(region);
  return true;
}

// What a rank tells the others once it has done any part that it does at once.
struct Plan {
  Outline outline;
  std::size_t is_put_off = 0;  // it calls the library once the others have ended
};

// The numbers of an access's exchanges, taken when the program calls.
struct Operations {
  explicit Operations(Context& context)
      : plans(context.next_operation()),
        data(context.next_operation()),
        errors(context.next_operation()) {}

  std::uint64_t plans;
  std::uint64_t data;
  std::uint64_t errors;
};

struct Shared {
  int error = MPI_SUCCESS;
  bool is_any_put_off = false;
};

// The part of an access that all ranks go through. It calls none of the library's file functions.
Task<Shared> run_together(const char* call, const Transfer& transfer, bool is_put_off) {
  const std::shared_ptr<Context>& context = transfer.file->context;
  const Operations operations(*context);
  const Plan own{transfer.region.outline(), is_put_off ? 1U : 0U};
  Task<std::vector<Plan>> sharing = share_plans(call, context, operations.plans, own);
  const std::vector<Plan> plans = co_await sharing;
  Shared shared;
  std::vector<Outline> outlines;
  for (const Plan& plan : plans) {
    outlines.push_back(plan.outline);
    shared.is_any_put_off = shared.is_any_put_off || plan.is_put_off != 0;
  }
  if (std::ranges::none_of(outlines, &Outline::runs)) co_return shared;
  Task<int> moving = move_data(transfer, outlines, operations.data);
  const int error = co_await moving;
  Task<int> agreeing = share_error(context, operations.errors, error);
  shared.error = co_await agreeing;
  co_return shared;
}

Task<Outcome> run_pending(const char* call, Transfer transfer, Outcome outcome) {
  ++transfer.file->pending;
  Task<Shared> running = run_together(call, transfer, false);
  const Shared shared = co_await running;
  outcome.error = shared.error;
  --transfer.file->pending;
  co_return outcome;
}

int synchronise(const File& file) {
  return barrier(file.context, file.context->next_operation()).get();
}

// A sequential file has no offsets, so the ranks use the shared file pointer in rank order.
Outcome access_in_rank_order(const File& file, const Access& access) {
  const std::shared_ptr<Context>& context = file.context;
  const int rank = context->geometry.rank;
  const auto neighbour = [tag = tag_of(context->next_operation())](int other) {
    return Address{other, tag, Stream::collectives};
  };
  int error = synchronise(file);
  if (rank > 0) {
    error = first_error(error, start_receive(context, neighbour(rank - 1), {})->wait().error);
  }
  const Outcome outcome = error == MPI_SUCCESS ? access_independently(file, access) : Outcome{};
  if (rank + 1 < context->geometry.local.size) start_send(context, neighbour(rank + 1), {})->wait();
  error = share_error(context, context->next_operation(), error).get();
  throw_if_raised(outcome.error);
  if (error != MPI_SUCCESS) throw Refusal{error};
  return outcome;
}

// Moves the shared file pointer past the data of all ranks, and returns where this rank's goes.
MPI_Offset claim_in_order(const char* call, const File& file, std::size_t bytes) {
  struct Claim {
    MPI_Offset etypes;
    MPI_Offset pointer = 0;  // only rank 0's is used; negative after a failure on any rank
  };
  const std::shared_ptr<Context>& context = file.context;
  const int rank = context->geometry.rank;
  Claim own{static_cast<MPI_Offset>(bytes / file.view.etype_bytes)};
  const int failure = synchronise(file);
  const int raised =
      rank == 0 ? PMPI_File_get_position_shared(file.handle, &own.pointer) : MPI_SUCCESS;
  if (first_error(failure, raised) != MPI_SUCCESS) own.pointer = -1;
  const std::vector<Claim> claims =
      share_plans(call, context, context->next_operation(), own).get();
  check_raised(raised);
  MPI_Offset start = 0;
  MPI_Offset end = claims[0].pointer;
  for (int other = 0; other < std::ssize(claims); ++other) {
    if (claims[other].pointer < 0) throw Refusal{first_error(failure, MPI_ERR_IO)};
    if (other == rank) start = end;
    end += claims[other].etypes;
  }
  check_raised(PMPI_File_seek_shared(file.handle, end, MPI_SEEK_SET));
  return start;
}

}  // namespace

Outcome access_collectively(const char* call, const std::shared_ptr<File>& file, Access access) {
  Transfer transfer{file, access.verb, checked(*file, access), {}, true};
  const std::size_t bytes = transfer.data.bytes();
  if (access.pointer == Pointer::shared) {
    if (file->is_sequential()) return access_in_rank_order(*file, access);
    access.offset = claim_in_order(call, *file, bytes);
    access.pointer = Pointer::explicit_offset;
  }
  int error = synchronise(*file);
  const std::optional<Region> region = region_of(*file, access, bytes);
  Outcome outcome;
  bool is_put_off = false;
  if (region && take_over(transfer, access, *region)) {
    outcome.bytes = transfer.region.bytes();
  } else {
    // The library may rewrite the gaps of a view under a lock that its contiguous writes ignore.
    is_put_off = access.verb == Verb::write && bytes > 0 && file->view.may_have_gaps &&
                 !(region && region->is_contiguous());
    if (!is_put_off) outcome = access_independently(*file, access);
  }
  const Shared shared = run_together(call, transfer, is_put_off).get();
  error = first_error(error, shared.error);
  if (is_put_off) outcome = access_independently(*file, access);
  if (shared.is_any_put_off) error = first_error(error, synchronise(*file));
  throw_if_raised(outcome.error);
  if (error != MPI_SUCCESS) throw Refusal{error};
  return outcome;
}

// What is left to the library is done at once, as a task must not call its file functions.
OperationPtr start_access(const char* call, const std::shared_ptr<File>& file,
                          const Access& access) {
  Transfer transfer{file, access.verb, checked(*file, access)};
  const std::optional<Region> region = region_of(*file, access, transfer.data.bytes());
  const Outcome outcome = region && take_over(transfer, access, *region)
                              ? Outcome{.bytes = transfer.region.bytes()}
                              : access_independently(*file, access);
  OperationPtr operation = operation_of(
      call, in_background([&] { return run_pending(call, std::move(transfer), outcome); }));
  throw_if_raised(outcome.error);
  return operation;
}

}  // namespace hear::shim

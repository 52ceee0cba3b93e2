// Calls that the shim must refuse. The cases named abort_* must end the job.
#include "trial.hpp"
#include "watched.hpp"

using namespace harness;

namespace {

void sum_with_one_huge_value(bool blocking) {
  float value = rank_in() == 1 ? 1e30F : 1;
  MPI_Request request = MPI_REQUEST_NULL;
  if (blocking) {
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
  } else {
    MPI_Iallreduce(MPI_IN_PLACE, &value, 1, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD, &request);
  }
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  check(false, "the call returned");
}

void sum_on_gpu(bool managed) {
  int value = 1;
  if (rank_in() == 1) preloaded<void(const void*, bool)>("gpu_mock_declare")(&value, managed);
  MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  CHECK(value == size_of());
  preloaded<void(const void*, bool)>("gpu_mock_declare")(nullptr, false);
}

}  // namespace

CASE(bad_arguments) {
  const Watched watched;
  MPI_Comm comm = watched.comm;
  double in[8] = {};
  double out[8] = {};
  MPI_Request request = MPI_REQUEST_NULL;
  CHECK(refused(MPI_Allreduce(in, out, -1, MPI_INT, MPI_SUM, comm), MPI_ERR_COUNT));
  CHECK(refused(MPI_Reduce_scatter_block(in, out, -1, MPI_INT, MPI_SUM, comm), MPI_ERR_COUNT));
  CHECK(refused(MPI_Allreduce(in, out, 1, MPI_DATATYPE_NULL, MPI_SUM, comm), MPI_ERR_TYPE));
  CHECK(refused(MPI_Allreduce(in, out, 1, MPI_INT, MPI_OP_NULL, comm), MPI_ERR_OP));
  CHECK(refused(MPI_Allreduce(in, out, 1, MPI_DOUBLE, MPI_BXOR, comm), MPI_ERR_OP));
  CHECK(refused(MPI_Scan(in, out, 1, MPI_INT, MPI_MAXLOC, comm), MPI_ERR_OP));
  CHECK(refused(MPI_Iallreduce(in, out, 1, MPI_DOUBLE, MPI_BOR, comm, &request), MPI_ERR_OP));
  CHECK(refused(MPI_Reduce(in, out, 1, MPI_INT, MPI_SUM, size_of(), comm), MPI_ERR_ROOT));
  CHECK(refused(MPI_Allreduce(in, MPI_IN_PLACE, 1, MPI_INT, MPI_SUM, comm), MPI_ERR_BUFFER));
  CHECK(refused(MPI_Reduce_scatter(in, out, nullptr, MPI_INT, MPI_SUM, comm), MPI_ERR_COUNT));
  CHECK(refused(MPI_Iallreduce(in, out, 1, MPI_INT, MPI_SUM, comm, nullptr), MPI_ERR_ARG));
  exercise(comm);  // the ranks are still in step
}

// Needs settings under which the scheme for float sums refuses float32.
CASE(refused_scheme) {
  const Watched watched;
  float value = 1;
  MPI_Request request = MPI_REQUEST_NULL;
  CHECK(refused(MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_FLOAT, MPI_SUM, watched.comm),
                MPI_ERR_ARG));
  CHECK(refused(MPI_Iallreduce(MPI_IN_PLACE, &value, 1, MPI_FLOAT, MPI_SUM, watched.comm, &request),
                MPI_ERR_ARG));
  CHECK(value == 1);
  run_trial(operand("MPI_INT MPI_SUM"), {.comm = watched.comm});
}

CASE(managed_gpu_buffer) {
  sum_on_gpu(true);
}

CASE(abort_on_gpu_buffer) {
  sum_on_gpu(false);
}

CASE(abort_on_own_value) {
  sum_with_one_huge_value(true);
}

CASE(abort_on_own_value_later) {
  sum_with_one_huge_value(false);
}

// Rank 0's receive is truncated, which it learns only after it has freed the communicator.
// ERRORS_ABORT=1 gives that communicator MPI 4's handler in place of MPI_ERRORS_ARE_FATAL.
CASE(abort_after_freeing_the_communicator) {
  MPI_Comm comm = MPI_COMM_NULL;
  MPI_Comm_dup(MPI_COMM_WORLD, &comm);
#if defined(MPI_ERRORS_ABORT)
  if (parameter("ERRORS_ABORT", 0) != 0) MPI_Comm_set_errhandler(comm, MPI_ERRORS_ABORT);
#endif
  int values[2] = {};
  MPI_Request request = MPI_REQUEST_NULL;
  if (rank_in() == 0) MPI_Irecv(values, 1, MPI_INT, 1, 0, comm, &request);
  if (rank_in() == 1) MPI_Send(values, 2, MPI_INT, 0, 0, comm);
  MPI_Comm_free(&comm);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  check(rank_in() != 0, "the wait returned");
}

// Single reductions, for tests of start-up and tampering. A rank with a wrong result says so.
CASE(masked_sum) {
  run_trial(operand("MPI_INT MPI_SUM"), {.count = 101});
}

CASE(masked_reduce) {
  run_trial(operand("MPI_INT MPI_SUM"), {.collective = Collective::reduce, .count = 101});
}

CASE(pending_float_sum) {
  run_trial(operand("MPI_DOUBLE MPI_SUM"), {.form = Form::nonblocking, .count = 101});
}

CASE(sealed_maximum) {
  run_trial(operand("MPI_INT MPI_MAX"), {.count = 101});
}

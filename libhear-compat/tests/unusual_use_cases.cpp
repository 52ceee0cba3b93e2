// Legal but unusual uses of MPI.
#include <algorithm>
#include <cstdint>

#include "trial.hpp"

using namespace harness;

namespace {

int reduce_when_deleted(MPI_Comm comm, int, void* calls, void*) {
  MPI_Comm over = comm == MPI_COMM_SELF ? MPI_COMM_WORLD : comm;
  for (const Form form : {Form::blocking, Form::nonblocking}) {
    run_trial(operand("MPI_DOUBLE MPI_SUM"), {.form = form, .count = 40, .comm = over});
  }
  ++*static_cast<int*>(calls);
  return MPI_SUCCESS;
}

int reduce_when_copied(MPI_Comm comm, int, void*, void* value, void* copy, int* copied) {
  run_trial(operand("MPI_INT MPI_SUM"), {.comm = comm});
  *static_cast<void**>(copy) = value;
  *copied = 1;
  ++*static_cast<int*>(value);
  return MPI_SUCCESS;
}

void attach_callbacks(MPI_Comm comm, int* calls) {
  int key = MPI_KEYVAL_INVALID;
  MPI_Comm_create_keyval(reduce_when_copied, reduce_when_deleted, &key, nullptr);
  MPI_Comm_set_attr(comm, key, calls);
  MPI_Comm_free_keyval(&key);
}

// Adds the one int of each element, wherever the datatype puts it.
void add_ints(void* lower, void* higher, int* count, MPI_Datatype* type) {
  MPI_Aint begin = 0;
  MPI_Aint extent = 0;
  MPI_Aint covered = 0;
  MPI_Type_get_extent(*type, &begin, &extent);
  MPI_Type_get_true_extent(*type, &begin, &covered);
  const auto at = [&](void* base, int index) -> int& {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the base may be MPI_BOTTOM.
    return *reinterpret_cast<int*>(reinterpret_cast<std::intptr_t>(base) + begin + index * extent);
  };
  for (int i = 0; i < *count; ++i) at(higher, i) += at(lower, i);
}

}  // namespace

CASE(callback_in_finalize, Start::own) {
  int calls = 0;
  MPI_Init(nullptr, nullptr);
  attach_callbacks(MPI_COMM_SELF, &calls);
  MPI_Finalize();
  CHECK(calls == 1);
}

// The shim's own communicators must not run the program's callbacks.
CASE(attribute_callbacks) {
  int calls = 0;
  MPI_Comm first = MPI_COMM_NULL;
  MPI_Comm second = MPI_COMM_NULL;
  MPI_Comm_dup(MPI_COMM_WORLD, &first);
  attach_callbacks(first, &calls);
  run_trial(operand("MPI_INT MPI_SUM"), {.form = Form::persistent, .comm = first});
  MPI_Comm_dup(first, &second);
  CHECK(calls == 1);
  MPI_Comm_free(&first);
  MPI_Comm_free(&second);
  CHECK(calls == 3);
}

// MPI-IO makes communicators and reduces on them from inside the library.
CASE(reentry_from_file_io) {
  MPI_File file = MPI_FILE_NULL;
  const int own = rank_in() + 100;
  const int mode = MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE;
  for (int round = 0; round < 2; ++round) {
    CHECK(MPI_File_open(MPI_COMM_WORLD, "ranks.bin", mode, MPI_INFO_NULL, &file) == MPI_SUCCESS);
    MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "native", MPI_INFO_NULL);
    MPI_File_write_at_all(file, rank_in(), &own, 1, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_sync(file);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_File_sync(file);
    int last = 0;
    MPI_File_read_at_all(file, size_of() - 1, &last, 1, MPI_INT, MPI_STATUS_IGNORE);
    CHECK(last == size_of() + 99);
    MPI_File_close(&file);
    run_trial(operand("MPI_INT MPI_SUM"), {});
  }
}

CASE(ignored_arguments) {
  const int rank = rank_in();
  const int one = 1;
  for (MPI_Op op : {MPI_SUM, MPI_MAX}) {
    int result = -1;
    MPI_Reduce(&one, rank == 0 ? &result : nullptr, 1, MPI_INT, op, 0, MPI_COMM_WORLD);
    if (rank == 0) CHECK(result == (op == MPI_SUM ? size_of() : 1));
    MPI_Exscan(&one, rank > 0 ? &result : nullptr, 1, MPI_INT, op, MPI_COMM_WORLD);
    if (rank > 0) CHECK(result == (op == MPI_SUM ? rank : 1));
    CHECK(MPI_Allreduce(nullptr, nullptr, 0, MPI_INT, op, MPI_COMM_WORLD) == MPI_SUCCESS);
  }

  // The last rank alone contributes, rank 0 is the root, and the rest have no part.
  const int last = size_of() - 1;
  MPI_Comm local = MPI_COMM_NULL;
  MPI_Comm inter = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, rank == last ? 1 : 0, 0, &local);
  MPI_Intercomm_create(local, 0, MPI_COMM_WORLD, rank == last ? 0 : last, 0, &inter);
  int result = -1;
  if (rank == last) {
    MPI_Reduce(&one, nullptr, 1, MPI_INT, MPI_SUM, 0, inter);
  } else if (rank == 0) {
    MPI_Reduce(nullptr, &result, 1, MPI_INT, MPI_SUM, MPI_ROOT, inter);
    CHECK(result == 1);
  } else {
    MPI_Reduce(nullptr, nullptr, 9, MPI_DATATYPE_NULL, MPI_OP_NULL, MPI_PROC_NULL, inter);
  }
  MPI_Comm_free(&inter);
  MPI_Comm_free(&local);
}

// An absolute address from MPI_BOTTOM, a negative lower bound, a negative extent, and no data.
CASE(unusual_layouts) {
  MPI_Op op = MPI_OP_NULL;
  MPI_Op_create(add_ints, 1, &op);
  std::vector<int> values;
  const auto reduce = [&](void* base, MPI_Aint place, MPI_Aint extent, int ints) {
    MPI_Datatype placed = MPI_DATATYPE_NULL;
    MPI_Datatype type = MPI_DATATYPE_NULL;
    MPI_Type_create_hindexed(1, &ints, &place, MPI_INT, &placed);
    MPI_Type_create_resized(placed, place, extent, &type);
    MPI_Type_commit(&type);
    std::ranges::fill(values, 1);
    MPI_Allreduce(MPI_IN_PLACE, base, 3, type, op, MPI_COMM_WORLD);
    MPI_Type_free(&type);
    MPI_Type_free(&placed);
    return values;
  };
  values.resize(6);
  const int all = size_of();
  MPI_Aint address = 0;
  MPI_Get_address(values.data(), &address);
  CHECK(reduce(MPI_BOTTOM, address, 8, 1) == std::vector{all, 1, all, 1, all, 1});
  CHECK(reduce(&values[3], -8, 4, 1) == std::vector{1, all, all, all, 1, 1});
  CHECK(reduce(&values[5], 0, -8, 1) == std::vector{1, all, 1, all, 1, all});
  CHECK(reduce(values.data(), 0, 4, 0) == std::vector(6, 1));
  MPI_Op_free(&op);
}

// Types that are predefined but have no name, whose arithmetic a library may get wrong.
CASE(fortran_kinds) {
  Operand narrow = operand("MPI_INTEGER1 MPI_SUM");
  Operand wide = operand("MPI_REAL8 MPI_SUM");
  MPI_Type_create_f90_integer(2, &narrow.type);
  MPI_Type_create_f90_real(12, MPI_UNDEFINED, &wide.type);
  run_trial(narrow, {.count = 101});
  run_trial(wide, {.count = 101});
}

// A pending wildcard receive must not catch the shim's own messages.
CASE(wildcard_receive) {
  int received = -1;
  int done = 0;
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Irecv(&received, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &request);
  exercise(MPI_COMM_WORLD);
  MPI_Test(&request, &done, MPI_STATUS_IGNORE);
  CHECK(done == 0);
  const int rank = rank_in();
  MPI_Send(&rank, 1, MPI_INT, rank, 0, MPI_COMM_WORLD);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  CHECK(received == rank);
}

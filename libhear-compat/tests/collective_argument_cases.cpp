// Arguments of collectives that a library may refuse, and counts that differ between ranks.
#include <algorithm>
#include <cstdio>
#include <vector>

#include "collective_forms.hpp"
#include "payload.hpp"
#include "watched.hpp"

using namespace harness;

namespace {

void print(const std::string& what, int result) {
  std::printf("%s: %d\n", what.c_str(), error_class(result));
}

#define TRY(name, immediate, ...) \
  print(what + ", " #name, RUN(name, immediate, __VA_ARGS__, MPI_COMM_SELF))

void try_reductions(const std::string& what, Form form, const void* in, void* out, int count,
                    MPI_Datatype type = MPI_INT, MPI_Op op = MPI_SUM) {
  TRY(Allreduce, Iallreduce, in, out, count, type, op);
  TRY(Reduce, Ireduce, in, out, count, type, op, 0);
  TRY(Scan, Iscan, in, out, count, type, op);
  TRY(Reduce_scatter, Ireduce_scatter, in, out, &count, type, op);
  TRY(Reduce_scatter_block, Ireduce_scatter_block, in, out, count, type, op);
  if (out != MPI_IN_PLACE) TRY(Exscan, Iexscan, in, out, count, type, op);
}

void try_others(const std::string& what, Form form, void* in, void* out, int count,
                MPI_Datatype type = MPI_INT) {
  const int zero = 0;
  TRY(Gather, Igather, in, count, type, out, count, type, 0);
  TRY(Gatherv, Igatherv, in, count, type, out, &count, &zero, type, 0);
  TRY(Scatter, Iscatter, out, count, type, in, count, type, 0);
  TRY(Scatterv, Iscatterv, out, &count, &zero, type, in, count, type, 0);
  TRY(Allgather, Iallgather, in, count, type, out, count, type);
  TRY(Allgatherv, Iallgatherv, in, count, type, out, &count, &zero, type);
  TRY(Alltoall, Ialltoall, in, count, type, out, count, type);
  TRY(Alltoallv, Ialltoallv, in, &count, &zero, type, out, &count, &zero, type);
  TRY(Alltoallw, Ialltoallw, in, &count, &zero, &type, out, &count, &zero, &type);
  if (in != out && out != MPI_IN_PLACE) TRY(Bcast, Ibcast, out, count, type, 0);
}

void try_roots(const std::string& what, Form form, int* in, int* out, int root) {
  TRY(Bcast, Ibcast, in, 1, MPI_INT, root);
  TRY(Reduce, Ireduce, in, out, 1, MPI_INT, MPI_SUM, root);
  TRY(Gather, Igather, in, 1, MPI_INT, out, 1, MPI_INT, root);
  TRY(Scatter, Iscatter, in, 1, MPI_INT, out, 1, MPI_INT, root);
}

// The world's handler must not be fatal: MPICH gives it the errors of its own requests.
class Lenient : public Watched {
 public:
  Lenient() { MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN); }
  ~Lenient() { MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_ARE_FATAL); }
};

bool is_truncated(int result) {
  handled_class = MPI_SUCCESS;
  return error_class(result) == MPI_ERR_TRUNCATE;
}

// `bytes` of the payload, in a buffer with `room`.
Bytes placed(int bytes, int room, int seed) {
  return payload(std::min(bytes, room), seed) + blank(std::max(room - bytes, 0));
}

constexpr std::pair<int, int> kShortAndLong[] = {{10, 256}, {90, 3000}, {2000, 300'000}};

}  // namespace

// Prints each call's error class, for comparing with a run without the shim. Needs one rank.
CASE(error_classes_for_arguments) {
  MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
  const Lenient lenient;
  int in[16] = {};
  int out[16] = {};
  MPI_Datatype pair = MPI_DATATYPE_NULL;
  MPI_Type_contiguous(2, MPI_INT, &pair);
  MPI_Type_commit(&pair);
  for (const Form form : kForms) {
    const std::string name = name_of(form);
    for (const int count : {1, 2}) {
      const std::string what = name + ", " + std::to_string(count);
      try_reductions(what + " aliased", form, in, in, count);
      try_others(what + " aliased", form, in, in, count);
    }
    try_reductions(name + ", MPI_IN_PLACE as the output", form, in, MPI_IN_PLACE, 1);
    try_others(name + ", MPI_IN_PLACE as the output", form, in, MPI_IN_PLACE, 1);
    try_others(name + ", null datatype", form, in, out, 1, MPI_DATATYPE_NULL);
    try_reductions(name + ", null operation", form, in, out, 1, MPI_INT, MPI_OP_NULL);
    try_reductions(name + ", xor of doubles", form, in, out, 1, MPI_DOUBLE, MPI_BXOR);
    try_reductions(name + ", and of INTEGERs", form, in, out, 1, MPI_INTEGER, MPI_LAND);
    try_reductions(name + ", sum of a derived datatype", form, in, out, 1, pair);
    for (const int root : {-7, 1}) try_roots(name + ", bad root", form, in, out, root);
  }
  try_reductions("no elements, aliased", Form::blocking, in, in, 0);
  try_reductions("no elements, at null", Form::blocking, nullptr, nullptr, 0);
  try_others("no elements, aliased", Form::blocking, in, in, 0);
  try_others("no elements, to null", Form::blocking, in, nullptr, 0);
  MPI_Type_free(&pair);
  CHECK(std::fflush(stdout) == 0);
}

// Needs the library's check to be turned off.
CASE(aliases_that_the_user_allows) {
  int values[2] = {1, 2};
  CHECK(MPI_Allreduce(values, values, 2, MPI_INT, MPI_SUM, MPI_COMM_WORLD) == MPI_SUCCESS);
  CHECK(values[1] == 2 * size_of());
}

// Natively Open MPI crashes on these.
CASE(null_buffers_go_to_the_handler) {
  const Watched watched;
  std::vector<long double> row(size_of());
  for (const Form form : kForms) {
    for (MPI_Datatype type : {MPI_INT, MPI_LONG_DOUBLE}) {
      CHECK(refused(RUN(Allreduce, Iallreduce, nullptr, row.data(), 1, type, MPI_SUM, watched.comm),
                    MPI_ERR_BUFFER));
      CHECK(refused(RUN(Scan, Iscan, row.data(), nullptr, 1, type, MPI_SUM, watched.comm),
                    MPI_ERR_BUFFER));
    }
    CHECK(refused(RUN(Bcast, Ibcast, nullptr, 1, MPI_INT, 0, watched.comm), MPI_ERR_BUFFER));
    CHECK(
        refused(RUN(Alltoall, Ialltoall, row.data(), 1, MPI_INT, nullptr, 1, MPI_INT, watched.comm),
                MPI_ERR_BUFFER));
  }
  // A refusal on one rank leaves it in step with the others.
  if (rank_in() == 1) {
    CHECK(refused(MPI_Reduce(nullptr, nullptr, 1, MPI_INT, MPI_MAX, 0, watched.comm),
                  MPI_ERR_BUFFER));
  }
  exercise(watched.comm);
}

// Ranks 1 and 2 have a count of their own. In a tree, rank 2 passes the data on to rank 3.
CASE(broadcasts_of_unequal_counts) {
  const Watched watched;
  for (const Form form : kForms) {
    for (const auto& [few, many] :
         {std::pair{0, 5}, kShortAndLong[0], kShortAndLong[1], kShortAndLong[2]}) {
      for (const auto& [sent, other] : {std::pair{few, many}, std::pair{many, few}}) {
        const int room = rank_in() == 1 || rank_in() == 2 ? other : sent;
        Bytes data = rank_in() == 0 ? payload(sent, 1) : blank(room);
        const int result = RUN(Bcast, Ibcast, data.data(), room, MPI_BYTE, 0, watched.comm);
#if defined(OPEN_MPI)
        CHECK(room < sent ? refused(result, MPI_ERR_TRUNCATE) : result == MPI_SUCCESS);
#else
        CHECK(room == sent ? result == MPI_SUCCESS
                           : refused(result, room < sent ? MPI_ERR_TRUNCATE : MPI_ERR_OTHER));
#endif
        CHECK(data == placed(sent, room, 1));
      }
    }
  }
}

// Rank 2 has a count of its own. In a tree, it passes on the block of rank 3.
CASE(gathers_and_scatters_of_unequal_counts) {
  const Watched watched;
  const int rank = rank_in();
  for (const Form form : kForms) {
    for (const auto& [few, many] : kShortAndLong) {
      for (const auto& [usual, odd] : {std::pair{few, many}, std::pair{many, few}}) {
        const int count = rank == 2 ? odd : usual;
        Bytes own = payload(count, rank);
        Bytes row = blank(static_cast<std::size_t>(usual) * size_of());
        int result = RUN(Gather, Igather, own.data(), count, MPI_BYTE, row.data(), usual, MPI_BYTE,
                         0, watched.comm);
        const bool overflows = rank == 0 && odd > usual;
        CHECK(overflows ? refused(result, MPI_ERR_TRUNCATE) : result == MPI_SUCCESS);
        for (int from = 0; rank == 0 && from < size_of(); ++from) {
          const std::size_t first = static_cast<std::size_t>(from) * usual;
          if (from != 2 || !overflows)
            CHECK(row.substr(first, usual) == placed(from == 2 ? odd : usual, usual, from));
          row.replace(first, usual, payload(usual, from));
        }
        own = blank(count);
        result = RUN(Scatter, Iscatter, row.data(), usual, MPI_BYTE, own.data(), count, MPI_BYTE, 0,
                     watched.comm);
        CHECK(count < usual ? refused(result, MPI_ERR_TRUNCATE)
                            : result == MPI_SUCCESS && own == placed(usual, count, rank));
      }
    }
  }
}

// Rank 1 has a count of its own. No rank may return a wrong result, or speak of tampering.
CASE(exchanges_of_unequal_counts) {
  const Lenient lenient;
  MPI_Comm comm = lenient.comm;
  const int rank = rank_in();
  for (const Form form : kForms) {
    for (const auto& [usual, odd] : {std::pair{3, 5}, std::pair{5, 3}, std::pair{300, 400}}) {
      const int count = rank == 1 ? odd : usual;
      const std::vector<int> in(static_cast<std::size_t>(count) * size_of(), 1);
      std::vector<int> out(in.size());
      CHECK(is_truncated(
          RUN(Allgather, Iallgather, in.data(), count, MPI_INT, out.data(), count, MPI_INT, comm)));
      CHECK(is_truncated(
          RUN(Allreduce, Iallreduce, in.data(), out.data(), count, MPI_INT, MPI_MAX, comm)));
      int result = RUN(Reduce, Ireduce, in.data(), out.data(), count, MPI_INT, MPI_MAX, 3, comm);
      CHECK(is_truncated(result) || (rank != 3 && result == MPI_SUCCESS));
      result = RUN(Scan, Iscan, in.data(), out.data(), count, MPI_INT, MPI_MAX, comm);
      CHECK(rank == 0 ? result == MPI_SUCCESS : is_truncated(result));
      result =
          RUN(Alltoall, Ialltoall, in.data(), count, MPI_INT, out.data(), count, MPI_INT, comm);
      CHECK(count < std::max(usual, odd) ? is_truncated(result) : result == MPI_SUCCESS);
    }
  }
  exercise(comm);
}

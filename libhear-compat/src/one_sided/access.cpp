#include "one_sided/access.hpp"

#include <algorithm>

#include "base/buffer.hpp"

namespace hear::shim::one_sided {
namespace {

std::size_t bytes_in(const Typemap& typemap, MPI_Count count) {
  if (count < 0 || !typemap.true_bounds(count)) throw Refusal(MPI_ERR_COUNT);
  return static_cast<std::size_t>(count) * typemap.size();
}

// Different names for one type, such as MPI_LONG and MPI_INT64_T, pass.
void require_same_elements(const LocalBuffer& local, const TargetBuffer& target,
                           MPI_Datatype basic_type, MPI_Comm comm) {
  if (local.type == target.type) return;
  MPI_Datatype own = typemap_of(local.type, comm)->basic_type();
  if (own == basic_type) return;
  if (own == MPI_DATATYPE_NULL ||
      typemap_of(own, comm)->size() != typemap_of(basic_type, comm)->size())
    throw Refusal(MPI_ERR_TYPE);
}

void accumulate_locally(const Access& access, const Layout& place, Memory& memory, MPI_Comm comm) {
  const Accumulator accumulator(access.op, access.typemap->basic_type(), comm);
  const std::size_t piece_bytes = std::min(accumulator.piece_bytes(), access.bytes);
  const bool has_result = fetches(access.kind);
  const Cursor data(access.data);
  const Cursor result(access.result);
  const Cursor target(place);
  const Buffer operand(piece_bytes);
  const Buffer before(has_result ? piece_bytes : 0);
  for (std::size_t position = 0; position < access.bytes; position += piece_bytes) {
    const std::size_t bytes = std::min(piece_bytes, access.bytes - position);
    if (accumulator.has_operand()) data.copy_out(position, {operand.data(), bytes});
    memory.accumulate(accumulator, target, position, bytes, operand.data(),
                      has_result ? before.data() : nullptr);
    if (has_result) result.write(position, {before.data(), bytes});
  }
}

}  // namespace

// As in a message, the data may be shorter than the buffer that it goes to.
Access make_access(Kind kind, const LocalBuffer& data, const LocalBuffer& result,
                   const TargetBuffer& target, MPI_Op op, MPI_Comm comm) {
  Access access{kind, target.rank, target.displacement, typemap_of(target.type, comm)};
  access.op = op;
  const std::size_t target_bytes = access.bytes = bytes_in(*access.typemap, target.count);
  if (kind == Kind::accumulate && op == MPI_NO_OP) throw Refusal(MPI_ERR_OP);
  if (op == MPI_OP_NULL) throw Refusal(MPI_ERR_OP);
  if (op != MPI_NO_OP) {
    access.data = Layout(data.address, data.count, data.type, comm);
    access.bytes = access.data.bytes();
  }
  if (fetches(kind)) access.result = Layout(result.address, result.count, result.type, comm);
  if (target.rank == MPI_PROC_NULL) {
    access.bytes = 0;
  } else if (fetches(kind) && access.bytes < target_bytes) {
    // All of the target is fetched, so it takes an operand for each element or for none.
    if (access.bytes > 0) throw Refusal(MPI_ERR_COUNT);
    return make_access(kind, data, result, target, MPI_NO_OP, comm);
  }
  if (access.bytes == 0) return access;

  if (op != MPI_REPLACE && op != MPI_NO_OP) {
    check_accumulate(op, access.typemap->basic_type());
    require_same_elements(data, target, access.typemap->basic_type(), comm);
  }
  if (access.bytes > target_bytes || (fetches(kind) && access.bytes > access.result.bytes()))
    throw Refusal(MPI_ERR_TRUNCATE);
  return access;
}

Access make_compare_and_swap(const void* value, const void* expected, void* result,
                             const TargetBuffer& target, MPI_Comm comm) {
  check_compare_and_swap(*typemap_of(target.type, comm), comm);
  Access access = make_access(Kind::compare_and_swap, {value, 1, target.type},
                              {result, 1, target.type}, target, MPI_REPLACE, comm);
  const std::size_t bytes = access.data.bytes();
  Bytes operands(2 * bytes);
  Cursor(access.data).copy_out(0, std::span(operands).first(bytes));
  Cursor(Layout(expected, 1, target.type, comm)).copy_out(0, std::span(operands).last(bytes));
  access.data = Layout(operands).snapshot();
  return access;
}

void perform(const Access& access, Memory& memory, MPI_Comm comm) {
  const std::size_t element_bytes = access.typemap->size();
  const std::optional<Layout> place = memory.locate(
      access.displacement, (access.bytes + element_bytes - 1) / element_bytes, access.typemap);
  if (!place) throw Refusal(MPI_ERR_RMA_RANGE);
  if (access.kind == Kind::put) {
    copy(access.data, *place);
  } else if (access.kind == Kind::get) {
    copy(*place, access.result);
  } else if (access.kind == Kind::compare_and_swap) {
    memory.compare_and_swap(*place, access.data.contiguous(), access.result.contiguous());
  } else {
    accumulate_locally(access, *place, memory, comm);
  }
}

}  // namespace hear::shim::one_sided

#include "one_sided/accumulate.hpp"

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <initializer_list>
#include <type_traits>
#include <utility>

#include "base/buffer.hpp"
#include "base/failure.hpp"
#include "runtime/reduce_locally.hpp"
#include "runtime/sessions.hpp"

namespace hear::shim::one_sided {
namespace {

template <typename Handle>
bool is_among(Handle handle, std::initializer_list<Handle> handles) {
  return std::ranges::find(handles, handle) != handles.end();
}

bool is_signed_integer(MPI_Datatype type) {
  return is_among(type, {MPI_INT, MPI_LONG, MPI_LONG_LONG, MPI_SHORT, MPI_SIGNED_CHAR, MPI_INT8_T,
                         MPI_INT16_T, MPI_INT32_T, MPI_INT64_T, MPI_AINT, MPI_OFFSET, MPI_COUNT});
}

bool is_unsigned_integer(MPI_Datatype type) {
  return is_among(type,
                  {MPI_UNSIGNED, MPI_UNSIGNED_LONG, MPI_UNSIGNED_LONG_LONG, MPI_UNSIGNED_SHORT,
                   MPI_UNSIGNED_CHAR, MPI_UINT8_T, MPI_UINT16_T, MPI_UINT32_T, MPI_UINT64_T});
}

template <typename Integer, typename Combine>
void combine_each(const std::byte* operand, std::byte* values, std::size_t bytes,
                  const Combine& combine) {
  for (std::size_t at = 0; at < bytes; at += sizeof(Integer)) {
    Integer left;
    Integer right;
    std::memcpy(&left, operand + at, sizeof(Integer));
    std::memcpy(&right, values + at, sizeof(Integer));
    right = static_cast<Integer>(combine(left, right));
    std::memcpy(values + at, &right, sizeof(Integer));
  }
}

// Libraries get these wrong: narrow sums saturate, and unsigned values are compared as signed.
template <typename Unsigned>
void combine_integers(MPI_Op op, bool is_signed, const std::byte* operand, std::byte* values,
                      std::size_t bytes) {
  using Signed = std::make_signed_t<Unsigned>;
  const auto run = [&](auto kind, const auto& combine) {
    combine_each<decltype(kind)>(operand, values, bytes, combine);
  };
  const auto least = [](auto left, auto right) { return std::min(left, right); };
  const auto greatest = [](auto left, auto right) { return std::max(left, right); };
  if (op == MPI_SUM) return run(Unsigned{}, [](auto left, auto right) { return left + right; });
  if (op == MPI_MIN) return is_signed ? run(Signed{}, least) : run(Unsigned{}, least);
  return is_signed ? run(Signed{}, greatest) : run(Unsigned{}, greatest);
}

}  // namespace

void check_accumulate(MPI_Op op, MPI_Datatype basic_type) {
  if (op == MPI_REPLACE || op == MPI_NO_OP) return;
  thread_local std::pair<MPI_Op, MPI_Datatype> last_allowed{MPI_SUM, MPI_INT};
  if (last_allowed == std::pair(op, basic_type)) return;
  if (!is_among(op, {MPI_SUM, MPI_PROD, MPI_MIN, MPI_MAX, MPI_LAND, MPI_LOR, MPI_LXOR, MPI_BAND,
                     MPI_BOR, MPI_BXOR, MPI_MINLOC, MPI_MAXLOC})) {
    throw Refusal(MPI_ERR_OP);
  }
  if (basic_type == MPI_DATATYPE_NULL) throw Refusal(MPI_ERR_TYPE);
  if (library_error_for(basic_type, op) != MPI_SUCCESS) throw Refusal(MPI_ERR_OP);
  last_allowed = {op, basic_type};
}

// Integers, logical values and bytes are the types that have a bitwise or a logical operation.
void check_compare_and_swap(const Typemap& typemap, MPI_Comm comm) {
  MPI_Datatype type = typemap.basic_type();
  if (type == MPI_DATATYPE_NULL || typemap_of(type, comm)->size() != typemap.size())
    throw Refusal(MPI_ERR_TYPE);
  if (is_signed_integer(type) || is_unsigned_integer(type) || type == MPI_CHAR) return;
  if (library_error_for(type, MPI_BAND) == MPI_SUCCESS) return;
  // MPICH also has logical operations on floats.
  if (!is_among(type, {MPI_C_BOOL, MPI_CXX_BOOL, MPI_LOGICAL})) throw Refusal(MPI_ERR_TYPE);
}

Accumulator::Accumulator(MPI_Op op, MPI_Datatype basic_type, MPI_Comm comm)
    : op_(op), type_(basic_type), comm_(comm) {
  int size = 1;
  if (type_ != MPI_DATATYPE_NULL) check(PMPI_Type_size(type_, &size));
  element_bytes_ = size;
}

std::size_t Accumulator::piece_bytes() const {
  constexpr std::size_t kMostBytes = std::size_t{128} << 10;
  return kMostBytes / element_bytes_ * element_bytes_;
}

void Accumulator::apply(const Cursor& target, std::size_t position, std::size_t bytes,
                        const std::byte* operand) const {
  if (op_ == MPI_NO_OP) return;
  if (op_ == MPI_REPLACE) return target.write(position, {operand, bytes});
  std::byte* const in_place = target.layout().contiguous();
  if (in_place != nullptr && reinterpret_cast<std::uintptr_t>(in_place) % element_bytes_ == 0)
    return combine(operand, in_place + position, bytes);
  const Buffer values(bytes);
  target.copy_out(position, {values.data(), bytes});
  combine(operand, values.data(), bytes);
  target.write(position, {values.data(), bytes});
}

void Accumulator::combine(const std::byte* operand, std::byte* values, std::size_t bytes) const {
  const bool is_signed = is_signed_integer(type_);
  if (is_among(op_, {MPI_SUM, MPI_MIN, MPI_MAX}) && (is_signed || is_unsigned_integer(type_))) {
    switch (element_bytes_) {
      case 1: return combine_integers<std::uint8_t>(op_, is_signed, operand, values, bytes);
      case 2: return combine_integers<std::uint16_t>(op_, is_signed, operand, values, bytes);
      case 4: return combine_integers<std::uint32_t>(op_, is_signed, operand, values, bytes);
      default: return combine_integers<std::uint64_t>(op_, is_signed, operand, values, bytes);
    }
  }
  const int count = static_cast<int>(bytes / element_bytes_);
  if (op_ != MPI_MINLOC && op_ != MPI_MAXLOC)
    return reduce_locally(operand, values, count, type_, op_);

  // A pair has padding in memory, and none when it is packed.
  const std::shared_ptr<const Typemap> pair = typemap_of(type_, comm_);
  const auto array_bytes = static_cast<std::size_t>(count * pair->extent());
  const Buffer left(array_bytes);
  const Buffer right(array_bytes);
  pair->unpack({operand, bytes}, left.data(), 0);
  pair->unpack({values, bytes}, right.data(), 0);
  reduce_locally(left.data(), right.data(), count, type_, op_);
  pair->pack(right.data(), 0, {values, bytes});
}

}  // namespace hear::shim::one_sided

#include "reduce/route.hpp"

#include <algorithm>
#include <limits>
#include <optional>

#include "base/failure.hpp"
#include "base/options.hpp"
#include "datatype/layout.hpp"
#include "hear/error.hpp"
#include "hear/schedule.hpp"
#include "hear/scheme_table.hpp"
#include "runtime/report.hpp"
#include "runtime/sessions.hpp"

namespace hear::shim {
namespace {

std::optional<Op> known_op(MPI_Op op) {
  const std::pair<MPI_Op, Op> ops[] = {
      {MPI_SUM, Op::sum},   {MPI_PROD, Op::prod}, {MPI_MAX, Op::max},   {MPI_MIN, Op::min},
      {MPI_LAND, Op::land}, {MPI_LOR, Op::lor},   {MPI_LXOR, Op::lxor}, {MPI_BAND, Op::band},
      {MPI_BOR, Op::bor},   {MPI_BXOR, Op::bxor}};
  for (const auto& [handle, known] : ops) {
    if (handle == op) return known;
  }
  return std::nullopt;
}

// A named type of the same kind, for those that MPI_Type_create_f90_* return.
MPI_Datatype named_like(MPI_Datatype type) {
  if (type == MPI_DATATYPE_NULL) return type;
  const int combiner = combiner_of(type);
  if (combiner == MPI_COMBINER_F90_INTEGER) return MPI_INTEGER;
  if (combiner == MPI_COMBINER_F90_REAL) return MPI_REAL;
  return combiner == MPI_COMBINER_F90_COMPLEX ? MPI_COMPLEX : type;
}

// MPI has no 16-bit floats, but some libraries add them.
std::optional<Dtype> short_float([[maybe_unused]] MPI_Datatype type) {
#ifdef MPIX_C_FLOAT16
  if (type == MPIX_C_FLOAT16) return Dtype::float16;
#endif
#ifdef MPIX_BFLOAT16
  if (type == MPIX_BFLOAT16) return Dtype::bfloat16;
#endif
  return std::nullopt;
}

// Fortran's LOGICAL is left out: its true value depends on the compiler.
std::optional<Kind> kind_of(MPI_Datatype type, Op op) {
  const auto among = [&](std::initializer_list<MPI_Datatype> types) {
    return std::ranges::find(types, type) != types.end();
  };
  const bool bitwise = op == Op::band || op == Op::bor || op == Op::bxor;
  const bool arithmetic = op == Op::sum || op == Op::prod;
  if (type == MPI_DATATYPE_NULL) return std::nullopt;
  if (among({MPI_INT, MPI_LONG, MPI_LONG_LONG, MPI_SHORT, MPI_SIGNED_CHAR, MPI_INT8_T, MPI_INT16_T,
             MPI_INT32_T, MPI_INT64_T, MPI_AINT, MPI_OFFSET, MPI_COUNT, MPI_INTEGER, MPI_INTEGER1,
             MPI_INTEGER2, MPI_INTEGER4, MPI_INTEGER8})) {
    return Kind::signed_integer;
  }
  if (among({MPI_UNSIGNED, MPI_UNSIGNED_LONG, MPI_UNSIGNED_LONG_LONG, MPI_UNSIGNED_SHORT,
             MPI_UNSIGNED_CHAR, MPI_UINT8_T, MPI_UINT16_T, MPI_UINT32_T, MPI_UINT64_T}) ||
      (type == MPI_BYTE && bitwise)) {
    return Kind::unsigned_integer;
  }
  if (type == MPI_CHAR) {
    return std::numeric_limits<char>::is_signed ? Kind::signed_integer : Kind::unsigned_integer;
  }
  if (among({MPI_C_BOOL, MPI_CXX_BOOL}) && is_logical(op)) return Kind::boolean;
  if ((among({MPI_DOUBLE, MPI_FLOAT, MPI_REAL, MPI_DOUBLE_PRECISION, MPI_REAL4, MPI_REAL8}) ||
       short_float(type)) &&
      (arithmetic || op == Op::min || op == Op::max)) {
    return Kind::real;
  }
  if (among({MPI_C_FLOAT_COMPLEX, MPI_C_DOUBLE_COMPLEX, MPI_CXX_FLOAT_COMPLEX,
             MPI_CXX_DOUBLE_COMPLEX, MPI_COMPLEX, MPI_DOUBLE_COMPLEX, MPI_COMPLEX8,
             MPI_COMPLEX16}) &&
      arithmetic) {
    return Kind::complex;
  }
  return std::nullopt;
}

std::optional<Dtype> known_dtype(MPI_Datatype type, Op op) {
  const std::optional<Kind> kind = kind_of(named_like(type), op);
  if (!kind) return std::nullopt;
  if (const std::optional<Dtype> dtype = short_float(type)) return dtype;
  int bytes = 0;
  check(PMPI_Type_size(type, &bytes));
  const auto* found = std::ranges::find_if(kDtypes, [&](const DtypeInfo& known) {
    return known.kind == kind && known.bytes == static_cast<std::size_t>(bytes);
  });
  if (found == kDtypes.end()) return std::nullopt;
  return static_cast<Dtype>(found - kDtypes.begin());
}

// Whether a node's ranks may first reduce in the clear. Types under 4 bytes may not, because some
// libraries' narrow sums saturate. Where `auto` takes `sealed` only to save bytes, the scheme that
// it would otherwise take decides.
bool allows_node_first(const Request& asked) {
  const SchemeTraits& traits =
      traits_of(asked.scheme == "auto" ? automatic_scheme(asked) : std::string_view(asked.scheme));
  return traits.homomorphic && traits.allows_local_first && info(asked.dtype).bytes >= 4 &&
         !is_logical(asked.op);
}

// Without the shim, a rank leaves a short reduce or scan without waiting for the root or for higher
// ranks, and programs come to rely on that. The next two functions preserve it.

// Whether a short reduce should be sealed. Under `aligned`, all ranks would first have to agree on
// exponents.
bool is_better_sealed(const RouteKey& key, const Request& asked) {
  return key.rooted && asked.scheme == "auto" && automatic_scheme(asked) == "aligned" &&
         key.count * info(asked.dtype).bytes <= kShortVectorBytes;
}

// Under `exact`, the ciphertext of a few floats can exceed what the library treats as a short
// vector. Returns a block length that stays short, or SIZE_MAX if that would take too many blocks.
std::size_t eager_block_elements(const Round& round, std::size_t count) {
  constexpr std::size_t kEagerBytes = 2048;  // above it, MPICH reduces by halving
  constexpr std::size_t kMostBlocks = 8;
  const std::size_t granules = kEagerBytes / round.bytes(round.granule);
  return count <= kMostBlocks * granules * round.granule ? granules * round.granule : SIZE_MAX;
}

}  // namespace

void require_library_accepts(MPI_Datatype type, MPI_Op op) {
  if (const int error = library_error_for(type, op); error != MPI_SUCCESS) throw Refusal{error};
}

Route::Route(const RouteKey& route_key, std::uint32_t ranks, bool only_sealed) : key(route_key) {
  const std::optional<Op> op = known_op(key.op);
  const std::optional<Dtype> dtype = op ? known_dtype(key.type, *op) : std::nullopt;
  has_user_op = !op && key.op != MPI_MAXLOC && key.op != MPI_MINLOC;
  if (!dtype) return;
  require_library_accepts(key.type, key.op);
  try {
    Request request = options().request_for(*dtype, *op, ranks, key.count, key.prefix);
    if (only_sealed || is_better_sealed(key, request)) request.scheme = "sealed";
    allows_local_first = allows_node_first(request);
    scheme = scheme_for(request);
  } catch (const Error& error) {
    throw Refusal{MPI_ERR_ARG,
                  std::string("the scheme that the HEAR_* settings ask for refuses this "
                              "call: ") +
                      error.what()};
  }
  const std::vector<Round>& rounds = scheme->plan().rounds;
  block_elements = options().block_elements_for(scheme->plan());
  if (rounds.back().sealed) return;
  for (const Round& round : rounds) {
    std::vector<WireType>& types = wire_types.emplace_back();
    if (round.sealed) continue;
    for (const Plane& plane : round.planes) types.emplace_back(plane);
  }
  if (rounds.size() > 1 || key.count == 0) return;
  if ((key.rooted || key.prefix) && scheme->plan().scheme == "exact")
    block_elements = std::min(block_elements, eager_block_elements(rounds[0], key.count));
  const std::vector<WireType>& planes = wire_types.back();
  if (planes.size() > 1 || planes[0].widened || key.count > block_elements ||
      rounds[0].bytes(key.count) > kShortWireBytes) {
    return;
  }
  short_units = static_cast<int>(rounds[0].bytes(key.count) / planes[0].bytes);
  needs_only_encrypting =
      options().report_path.empty() && !(options().trust_node && allows_local_first);
}

void Route::count_in_report(std::size_t bytes) const {
  if (options().report_path.empty()) return;
  count_reduction(scheme ? std::string_view(scheme->plan().scheme) : "sealed", offloadable(),
                  bytes);
}

bool Route::offloadable() const {
  return homomorphic() && !key.prefix && key.op != MPI_PROD &&
         std::ranges::all_of(wire_types.back(), [](const WireType& type) {
           return type.op == MPI_SUM || type.op == MPI_BXOR;
         });
}

}  // namespace hear::shim

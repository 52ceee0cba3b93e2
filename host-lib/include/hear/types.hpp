// Element types and reduction operations, under NumPy's and MPI's names.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "hear/hfp/format.hpp"

namespace hear {

enum class Dtype {
  boolean,
  int8,
  uint8,
  int16,
  uint16,
  int32,
  uint32,
  int64,
  uint64,
  float16,
  bfloat16,
  float32,
  float64,
  complex64,
  complex128,
};

enum class Kind { boolean, signed_integer, unsigned_integer, real, complex };

struct DtypeInfo {
  std::string_view name;
  Kind kind;
  std::size_t bytes;
  hfp::Ieee ieee;  // of a real, or of each part of a complex number

  constexpr bool is_float() const { return kind == Kind::real || kind == Kind::complex; }
  constexpr std::size_t parts() const { return kind == Kind::complex ? 2 : 1; }
};

// In the order of `Dtype`.
inline constexpr std::array<DtypeInfo, 15> kDtypes{{
    {"bool", Kind::boolean, 1, {}},
    {"int8", Kind::signed_integer, 1, {}},
    {"uint8", Kind::unsigned_integer, 1, {}},
    {"int16", Kind::signed_integer, 2, {}},
    {"uint16", Kind::unsigned_integer, 2, {}},
    {"int32", Kind::signed_integer, 4, {}},
    {"uint32", Kind::unsigned_integer, 4, {}},
    {"int64", Kind::signed_integer, 8, {}},
    {"uint64", Kind::unsigned_integer, 8, {}},
    {"float16", Kind::real, 2, hfp::kFloat16},
    {"bfloat16", Kind::real, 2, hfp::kBfloat16},
    {"float32", Kind::real, 4, hfp::kFloat32},
    {"float64", Kind::real, 8, hfp::kFloat64},
    {"complex64", Kind::complex, 8, hfp::kFloat32},
    {"complex128", Kind::complex, 16, hfp::kFloat64},
}};

constexpr const DtypeInfo& info(Dtype dtype) {
  return kDtypes[static_cast<std::size_t>(dtype)];
}

enum class Op { sum, prod, bxor, band, bor, lxor, land, lor, min, max };

inline constexpr std::array<std::string_view, 10> kOpNames{"sum",  "prod", "bxor", "band", "bor",
                                                           "lxor", "land", "lor",  "min",  "max"};

constexpr bool is_logical(Op op) {
  return op == Op::lxor || op == Op::land || op == Op::lor;
}

std::string name(Dtype dtype);
std::string name(Op op);

// The index of `choice` in `choices`. This function and the next two refuse an unknown name, with a
// message that lists the known names.
std::size_t choose(std::string_view parameter, std::string_view choice,
                   std::span<const std::string_view> choices);
Dtype parse_dtype(std::string_view text);
Op parse_op(std::string_view text);

// Refuses an operation that MPI does not define on the type.
void require_defined(Dtype dtype, Op op);

// Calls `visit` with a zero of the unsigned type of 1, 2, 4 or 8 bytes.
template <typename Visit>
decltype(auto) with_unsigned(std::size_t bytes, Visit visit) {
  switch (bytes) {
    case 1: return visit(std::uint8_t{});
    case 2: return visit(std::uint16_t{});
    case 4: return visit(std::uint32_t{});
    default: return visit(std::uint64_t{});
  }
}

constexpr std::size_t ceil_div(std::size_t value, std::size_t step) {
  return (value + step - 1) / step;
}

constexpr std::size_t round_up(std::size_t value, std::size_t step) {
  return ceil_div(value, step) * step;
}

}  // namespace hear

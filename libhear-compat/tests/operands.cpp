#include "operands.hpp"

#include <algorithm>
#include <cmath>
#include <complex>
#include <stdexcept>

#include "harness.hpp"

namespace harness {
namespace {

template <typename Handle>
struct Named {
  const char* name;
  Handle handle;
};
using Type = Named<MPI_Datatype>;
using Op = Named<MPI_Op>;
using Types = std::initializer_list<Type>;
#define NAMED(handle) {#handle, handle}

template <typename T>
struct Rules {
  std::function<T(std::uint64_t)> draw;
  std::function<T(T, T)> fold;
  std::function<bool(T, T)> same = [](T a, T b) { return a == b; };
};

template <typename T>
Operand erased(Type type, Op op, const Rules<T>& rules) {
  const auto at = [](const void* element) { return *static_cast<const T*>(element); };
  return {std::string(type.name) + " " + op.name,
          type.handle,
          op.handle,
          sizeof(T),
          [=](std::uint64_t random, void* out) { *static_cast<T*>(out) = rules.draw(random); },
          [=](const void* a, void* b) { *static_cast<T*>(b) = rules.fold(at(a), at(b)); },
          [=](const void* a, const void* b) { return rules.same(at(a), at(b)); }};
}

template <typename T>
bool near(T got, T expected, double tolerance) {
  return std::abs(got - expected) <= tolerance * std::max<long double>(1, std::abs(expected));
}

template <typename T>
T eighths(std::uint64_t random) {
  return static_cast<T>(static_cast<int>(random % 65) - 32) / 8;
}

template <typename T>
T factor(std::uint64_t random) {
  return static_cast<T>(random % 4 + 1) / ((random & 4) != 0 ? 2 : -2);
}

class Table {
 public:
  std::vector<Operand> operands;

  // Signed results wrap, and random top bits show a comparison of the wrong signedness.
  template <typename T>
  void integers(Types types, bool with_logic = true) {
    const auto any = [](std::uint64_t random) { return static_cast<T>(random); };
    const auto wide = [](T value) { return static_cast<std::uint64_t>(value); };
    add<T>(types, NAMED(MPI_SUM), {any, [=](T a, T b) { return T(wide(a) + wide(b)); }});
    add<T>(types, NAMED(MPI_PROD), {any, [=](T a, T b) { return T(wide(a) * wide(b)); }});
    extremes<T>(types, any);
    bits<T>(types);
    if (with_logic) logic<T>(types, any);
  }

  template <typename T>
  void bits(Types types) {
    const auto any = [](std::uint64_t random) { return static_cast<T>(random); };
    add<T>(types, NAMED(MPI_BAND), {any, std::bit_and<T>()});
    add<T>(types, NAMED(MPI_BOR), {any, std::bit_or<T>()});
    add<T>(types, NAMED(MPI_BXOR), {any, std::bit_xor<T>()});
  }

  // A lone contribution may come back as it went in, so any true value is as good as 1.
  template <typename T>
  void logic(Types types, const std::function<T(std::uint64_t)>& truth) {
    const auto draw = [=](std::uint64_t random) { return random >> 63 ? truth(random) : T{}; };
    const auto same = [](T got, T expected) {
      return got == expected || got == T(expected != T{});
    };
    add<T>(types, NAMED(MPI_LAND), {draw, [](T a, T b) { return T(a && b); }, same});
    add<T>(types, NAMED(MPI_LOR), {draw, [](T a, T b) { return T(a || b); }, same});
    add<T>(types, NAMED(MPI_LXOR), {draw, [](T a, T b) { return T(!a != !b); }, same});
  }

  template <typename T>
  void reals(Types types) {
    arithmetic<T>(types, eighths<T>, factor<T>);
    extremes<T>(types, eighths<T>);
  }

  template <typename T>
  void complexes(Types types) {
    using Complex = std::complex<T>;
    arithmetic<Complex>(
        types, [](std::uint64_t r) { return Complex(eighths<T>(r), eighths<T>(r >> 32)); },
        [](std::uint64_t r) { return Complex(factor<T>(r), factor<T>(r >> 32)); });
  }

  // Few values, so that ties are common.
  template <typename T, typename Index = int>
  void pairs(Type type) {
    using Pair = std::pair<T, Index>;
    const auto draw = [](std::uint64_t r) { return Pair(T(int(r % 3) - 1), Index(r >> 54)); };
    add<Pair>({type}, NAMED(MPI_MINLOC), {draw, [](Pair a, Pair b) { return std::min(a, b); }});
    add<Pair>({type}, NAMED(MPI_MAXLOC), {draw, [](Pair a, Pair b) {
                                            if (a.first == b.first) return std::min(a, b);
                                            return std::max(a, b);
                                          }});
  }

 private:
  template <typename T>
  void add(Types types, Op op, const Rules<T>& rules) {
    for (const Type& type : types) {
      operands.push_back(erased(type, op, rules));
      const std::string name = type.name;
      operands.back().has_padding = name.find("LONG_DOUBLE") != std::string::npos ||
                                    op.handle == MPI_MINLOC || op.handle == MPI_MAXLOC;
    }
  }

  template <typename T>
  void extremes(Types types, const std::function<T(std::uint64_t)>& draw) {
    add<T>(types, NAMED(MPI_MIN), {draw, [](T a, T b) { return std::min(a, b); }});
    add<T>(types, NAMED(MPI_MAX), {draw, [](T a, T b) { return std::max(a, b); }});
  }

  template <typename T>
  void arithmetic(Types types, T (*term)(std::uint64_t), T (*multiplier)(std::uint64_t)) {
    const auto same = [tolerance = parameter("TOLERANCE", 0)](T got, T expected) {
      return near(got, expected, tolerance);
    };
    add<T>(types, NAMED(MPI_SUM), {term, std::plus<T>(), same});
    add<T>(types, NAMED(MPI_PROD), {multiplier, std::multiplies<T>(), same});
  }
};

std::vector<Operand> make_table() {
  Table table;
  table.integers<std::int8_t>({NAMED(MPI_SIGNED_CHAR), NAMED(MPI_INT8_T)});
  table.integers<std::int16_t>({NAMED(MPI_SHORT), NAMED(MPI_INT16_T)});
  table.integers<std::int32_t>({NAMED(MPI_INT), NAMED(MPI_INT32_T)});
  table.integers<std::int64_t>({NAMED(MPI_LONG), NAMED(MPI_LONG_LONG), NAMED(MPI_INT64_T)});
  table.integers<std::uint8_t>({NAMED(MPI_UNSIGNED_CHAR), NAMED(MPI_UINT8_T)});
  table.integers<std::uint16_t>({NAMED(MPI_UNSIGNED_SHORT), NAMED(MPI_UINT16_T)});
  table.integers<std::uint32_t>({NAMED(MPI_UNSIGNED), NAMED(MPI_UINT32_T)});
  table.integers<std::uint64_t>(
      {NAMED(MPI_UNSIGNED_LONG), NAMED(MPI_UNSIGNED_LONG_LONG), NAMED(MPI_UINT64_T)});
  table.integers<std::int8_t>({NAMED(MPI_INTEGER1)}, false);
  table.integers<std::int16_t>({NAMED(MPI_INTEGER2)}, false);
  table.integers<std::int32_t>({NAMED(MPI_INTEGER), NAMED(MPI_INTEGER4)}, false);
  table.integers<std::int64_t>(
      {NAMED(MPI_INTEGER8), NAMED(MPI_AINT), NAMED(MPI_OFFSET), NAMED(MPI_COUNT)}, false);
  table.bits<std::uint8_t>({NAMED(MPI_BYTE)});
  table.logic<std::uint8_t>({NAMED(MPI_C_BOOL), NAMED(MPI_CXX_BOOL)}, [](auto) { return 1; });
  table.logic<std::int32_t>({NAMED(MPI_LOGICAL)}, [](auto) { return 1; });
  table.reals<float>({NAMED(MPI_FLOAT), NAMED(MPI_REAL), NAMED(MPI_REAL4)});
  table.reals<double>({NAMED(MPI_DOUBLE), NAMED(MPI_DOUBLE_PRECISION), NAMED(MPI_REAL8)});
  table.reals<long double>({NAMED(MPI_LONG_DOUBLE)});
  table.complexes<float>({NAMED(MPI_C_FLOAT_COMPLEX), NAMED(MPI_CXX_FLOAT_COMPLEX),
                          NAMED(MPI_COMPLEX), NAMED(MPI_COMPLEX8)});
  table.complexes<double>({NAMED(MPI_C_DOUBLE_COMPLEX), NAMED(MPI_CXX_DOUBLE_COMPLEX),
                           NAMED(MPI_DOUBLE_COMPLEX), NAMED(MPI_COMPLEX16)});
  table.complexes<long double>(
      {NAMED(MPI_C_LONG_DOUBLE_COMPLEX), NAMED(MPI_CXX_LONG_DOUBLE_COMPLEX)});
  table.pairs<short>(NAMED(MPI_SHORT_INT));
  table.pairs<int>(NAMED(MPI_2INT));
  table.pairs<int>(NAMED(MPI_2INTEGER));
  table.pairs<long>(NAMED(MPI_LONG_INT));
  table.pairs<float>(NAMED(MPI_FLOAT_INT));
  table.pairs<double>(NAMED(MPI_DOUBLE_INT));
  table.pairs<long double>(NAMED(MPI_LONG_DOUBLE_INT));
  table.pairs<float, float>(NAMED(MPI_2REAL));
  table.pairs<double, double>(NAMED(MPI_2DOUBLE_PRECISION));
  return table.operands;
}

// x -> scale * x + shift
struct Affine {
  std::uint32_t gap_before;
  std::uint32_t scale;
  std::uint64_t gap_between;
  std::uint64_t shift;
};

void compose(const void* lower, void* higher) {
  const auto& first = *static_cast<const Affine*>(lower);
  auto& second = *static_cast<Affine*>(higher);
  second.shift += second.scale * first.shift;
  second.scale *= first.scale;
  second.shift &= UINT32_MAX;
}

void compose_all(void* lower, void* higher, int* count, MPI_Datatype*) {
  for (int i = 0; i < *count; ++i) {
    compose(static_cast<Affine*>(lower) + i, static_cast<Affine*>(higher) + i);
  }
}

}  // namespace

const std::vector<Operand>& predefined_operands() {
  static const std::vector<Operand> kTable = make_table();
  return kTable;
}

const Operand& operand(const std::string& name) {
  const auto found = std::ranges::find(predefined_operands(), name, &Operand::name);
  if (found == predefined_operands().end()) throw std::invalid_argument("no operand " + name);
  return *found;
}

Operand rounding_sum() {
  const double tolerance = std::max(parameter("TOLERANCE", 0), 1e-14);
  return erased<double>(
      NAMED(MPI_DOUBLE), {"rounding sum", MPI_SUM},
      {[](std::uint64_t random) { return static_cast<double>(random) * 0x1p-63 - 1; },
       std::plus<>(), [=](double a, double b) { return near(a, b, tolerance); }});
}

Operand make_composition() {
  const int lengths[] = {1, 1};
  const MPI_Aint places[] = {offsetof(Affine, scale), offsetof(Affine, shift)};
  const MPI_Datatype members[] = {MPI_UINT32_T, MPI_UINT64_T};
  MPI_Datatype fields = MPI_DATATYPE_NULL;
  Operand made{"affine composition", MPI_DATATYPE_NULL, MPI_OP_NULL, sizeof(Affine)};
  MPI_Type_create_struct(2, lengths, places, members, &fields);
  MPI_Type_create_resized(fields, 0, sizeof(Affine), &made.type);
  MPI_Type_free(&fields);
  MPI_Type_commit(&made.type);
  MPI_Op_create(compose_all, 0, &made.op);
  made.fill = [](std::uint64_t random, void* element) {
    static_cast<Affine*>(element)->scale = static_cast<std::uint32_t>(random) | 1;
    static_cast<Affine*>(element)->shift = random >> 32;
  };
  made.fold = compose;
  made.same = [](const void* got, const void* expected) {
    return std::equal(static_cast<const char*>(got), static_cast<const char*>(got) + sizeof(Affine),
                      static_cast<const char*>(expected));
  };
  return made;
}

}  // namespace harness

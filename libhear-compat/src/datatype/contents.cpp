#include "datatype/contents.hpp"

#include <cstddef>

#include "base/failure.hpp"

namespace hear::shim {
namespace {

struct Envelope {
  int combiner = MPI_COMBINER_NAMED;
#if HEAR_HAS_MPI_Type_get_envelope_c
  MPI_Count integers = 0, addresses = 0, large_counts = 0, types = 0;
#else
  int integers = 0, addresses = 0, large_counts = 0, types = 0;
#endif
};

Envelope envelope_of(MPI_Datatype type) {
  Envelope has;
#if HEAR_HAS_MPI_Type_get_envelope_c
  check(PMPI_Type_get_envelope_c(type, &has.integers, &has.addresses, &has.large_counts, &has.types,
                                 &has.combiner));
#else
  check(PMPI_Type_get_envelope(type, &has.integers, &has.addresses, &has.types, &has.combiner));
#endif
  return has;
}

MPI_Datatype named_type(MPI_Fint index, MPI_Comm comm) {
  MPI_Datatype type = PMPI_Type_f2c(index);
  if (type == MPI_DATATYPE_NULL) return type;
  require_committed(type, comm);
  if (combiner_of(type) != MPI_COMBINER_NAMED) throw Refusal{MPI_ERR_TYPE};
  return type;
}

}  // namespace

int combiner_of(MPI_Datatype type) {
  return envelope_of(type).combiner;
}

bool is_predefined(int combiner) {
#if HEAR_HAS_MPI_Type_get_value_index
  if (combiner == MPI_COMBINER_VALUE_INDEX) return true;
#endif
  return combiner == MPI_COMBINER_NAMED || combiner == MPI_COMBINER_F90_INTEGER ||
         combiner == MPI_COMBINER_F90_REAL || combiner == MPI_COMBINER_F90_COMPLEX;
}

// MPI_Pack makes the checks that a send makes, and reports to `comm`. The calls that only describe
// a datatype would report to the program's own error handler.
void require_committed(MPI_Datatype type, MPI_Comm comm) {
  std::byte unused[2] = {};
  int position = 0;
  if (type == MPI_DATATYPE_NULL || type == MPI_Datatype{} ||
      PMPI_Pack(&unused[0], 0, type, &unused[1], 1, &position, comm) != MPI_SUCCESS) {
    throw Refusal{MPI_ERR_TYPE};
  }
}

Contents::Contents(MPI_Datatype type) {
  const Envelope has = envelope_of(type);
  combiner = has.combiner;
  if (combiner == MPI_COMBINER_NAMED) return;
  integers_.resize(has.integers);
  addresses_.resize(has.addresses);
  large_.resize(has.large_counts);
  types.resize(has.types);
#if HEAR_HAS_MPI_Type_get_contents_c
  check(PMPI_Type_get_contents_c(type, has.integers, has.addresses, has.large_counts, has.types,
                                 integers_.data(), addresses_.data(), large_.data(), types.data()));
#else
  check(PMPI_Type_get_contents(type, has.integers, has.addresses, has.types, integers_.data(),
                               addresses_.data(), types.data()));
#endif
}

// NOLINTNEXTLINE(bugprone-exception-escape): the library made these handles, so it knows them
Contents::~Contents() {
  for (MPI_Datatype& type : types) {
    if (!is_predefined(combiner_of(type))) HEAR_REAL(Type_free)(&type);
  }
}

std::vector<int> Contents::next_integers(std::size_t count) {
  std::vector<int> values(count);
  for (int& value : values) value = next_integer();
  return values;
}

std::vector<MPI_Aint> Contents::next_counts(std::size_t count) {
  std::vector<MPI_Aint> values(count);
  for (MPI_Aint& value : values) value = next_count();
  return values;
}

PortableType portable_form(MPI_Datatype predefined) {
  if (predefined == MPI_DATATYPE_NULL || combiner_of(predefined) == MPI_COMBINER_NAMED) {
    return {MPI_COMBINER_NAMED, {PMPI_Type_c2f(predefined)}};
  }
  Contents made(predefined);
  if (!made.types.empty()) {
    return {made.combiner, {PMPI_Type_c2f(made.types.at(0)), PMPI_Type_c2f(made.types.at(1))}};
  }
  const int first = made.next_integer();
  return {made.combiner,
          {first, made.combiner == MPI_COMBINER_F90_INTEGER ? 0 : made.next_integer()}};
}

MPI_Datatype predefined_from(const PortableType& portable, MPI_Comm comm) {
  const int first = portable.arguments[0];
  const int second = portable.arguments[1];
  MPI_Datatype type = MPI_DATATYPE_NULL;
  switch (portable.combiner) {
    case MPI_COMBINER_NAMED: return named_type(first, comm);
    case MPI_COMBINER_F90_INTEGER: check(PMPI_Type_create_f90_integer(first, &type)); break;
    case MPI_COMBINER_F90_REAL: check(PMPI_Type_create_f90_real(first, second, &type)); break;
    case MPI_COMBINER_F90_COMPLEX: check(PMPI_Type_create_f90_complex(first, second, &type)); break;
#if HEAR_HAS_MPI_Type_get_value_index
    case MPI_COMBINER_VALUE_INDEX:
      check(PMPI_Type_get_value_index(named_type(first, comm), named_type(second, comm), &type));
      break;
#endif
    default: throw Refusal{MPI_ERR_TYPE};
  }
  return type;
}

}  // namespace hear::shim

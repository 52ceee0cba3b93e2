#include "collective/blocks.hpp"

#include <cstdlib>
#include <string_view>

#include "base/failure.hpp"

namespace hear::shim {
namespace {

MPI_Aint extent_of(MPI_Datatype type) {
  if (type == MPI_DATATYPE_NULL) throw Refusal{MPI_ERR_TYPE};
  MPI_Aint begin = 0;
  MPI_Aint extent = 0;
  check(PMPI_Type_get_extent(type, &begin, &extent));
  return extent;
}

}  // namespace

bool library_checks_aliases() {
  const auto is_off = [](const char* name) {
    const char* text = std::getenv(name);
    const std::string_view value = text != nullptr ? text : "";
    return value == "0" || value == "false" || value == "no" || value == "off";
  };
  return kIsOpenMpi ? !is_off("OMPI_MCA_mpi_param_check")
                    : !is_off("MPIR_CVAR_COLL_ALIAS_CHECK") && !is_off("MPICH_COLL_ALIAS_CHECK");
}

Block Blocks::block(int index) const {
  if (kind == Kind::single) return {buffer, count, type};
  if (kind == Kind::regular)
    return {moved(buffer, count > 0 ? index * count * extent_of(type) : 0), count, type};
  if (counts.is_null() || offsets.is_null() || (kind == Kind::typed && types == nullptr))
    throw Refusal{MPI_ERR_ARG};
  const MPI_Count own_count = counts[index];
  if (kind == Kind::varied)
    return {moved(buffer, own_count > 0 ? offsets[index] * extent_of(type) : 0), own_count, type};
  return {moved(buffer, offsets[index]), own_count, own_count != 0 ? types[index] : MPI_BYTE};
}

Layout Blocks::layout(int index, MPI_Comm any) const {
  const Block one = block(index);
  if (in_place()) {
    if (kIsOpenMpi || one.count > 0) throw Refusal{kMisplacedInPlace};
    return {};
  }
  // An offset would hide a null buffer from the layout's own check.
  if (buffer == nullptr && one.count > 0 && one.type != MPI_DATATYPE_NULL &&
      combiner_of(one.type) == MPI_COMBINER_NAMED && kind != Kind::typed) {
    throw Refusal{MPI_ERR_BUFFER};
  }
  return {one.address, one.count, one.type, any};
}

}  // namespace hear::shim

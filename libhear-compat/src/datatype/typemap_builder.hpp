#pragma once

#include "datatype/typemap.hpp"

namespace hear::shim {

// Asks the library how a valid datatype was made. `typemap_of` keeps the result.
Typemap build_typemap(MPI_Datatype type);

}  // namespace hear::shim

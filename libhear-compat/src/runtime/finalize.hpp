// Getting ready for the library to end.
#pragma once

namespace hear::shim {

// Comes before the library's MPI_Finalize and MPI_Session_finalize, as MPICH 4.0 puts the work of
// the former off until the last session ends. It acts once only the world is left to end.
void prepare_library_finalize();

}  // namespace hear::shim

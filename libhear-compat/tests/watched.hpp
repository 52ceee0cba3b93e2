// Which errors reach which handler.
#pragma once

#include <utility>

#include "harness.hpp"

namespace harness {

inline int handled_class = MPI_SUCCESS;

// A duplicate of the world whose error handler takes note and returns. The world's stays fatal.
class Watched {
 public:
  Watched() {
    MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Comm_create_errhandler(take_note, &handler);
    MPI_Comm_set_errhandler(comm, handler);
    MPI_Errhandler_free(&handler);
  }
  ~Watched() { MPI_Comm_free(&comm); }
  Watched(const Watched&) = delete;
  Watched& operator=(const Watched&) = delete;

  MPI_Comm comm = MPI_COMM_NULL;

 private:
  static void take_note(MPI_Comm*, int* code, ...) { handled_class = error_class(*code); }
};

// The call returned this class of error, and the handler has seen it.
inline bool refused(int status, int expected_class) {
  return std::exchange(handled_class, MPI_SUCCESS) == expected_class &&
         error_class(status) == expected_class;
}

}  // namespace harness

// A preload for jobs on MPICH over TCP. On a busy machine, MPI_Finalize can wait for ever to flush
// a connection whose other end has stopped listening, with or without the shim. This skips the
// flush.
#include <stddef.h>

void* ucp_disconnect_nb(void* endpoint) {
  (void)endpoint;
  return NULL;
}

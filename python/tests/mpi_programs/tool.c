// A PMPI tool that prints what it sees. With BY_DLSYM it goes on to the next definition of its
// functions, and otherwise to their PMPI names.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>

#ifdef BY_DLSYM
#define NEXT(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))
#else
#define NEXT(name) P##name
#endif

int MPI_Init(int* argc, char*** argv) {
  dprintf(1, "tool saw the start\n");
  return NEXT(MPI_Init)(argc, argv);
}

int MPI_Bcast(void* data, int count, MPI_Datatype type, int root, MPI_Comm comm) {
  const int result = NEXT(MPI_Bcast)(data, count, type, root, comm);
  dprintf(1, "tool saw %s\n", (const char*)data);
  return result;
}

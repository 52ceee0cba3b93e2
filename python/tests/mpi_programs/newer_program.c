// Reaches the function of newer_library.c in the way that its argument names.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <mpi.h>
#include <string.h>

int MPIX_Teleport(void);
int PMPIX_Teleport(void);
int cleared(void) __asm__("PMPI_Abi_set_fortran_info");

static int (*volatile pointer)(void) = MPIX_Teleport;

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  if (strcmp(argv[1], "call") == 0) MPIX_Teleport();
  if (strcmp(argv[1], "pmpi") == 0) PMPIX_Teleport();
  if (strcmp(argv[1], "pointer") == 0) pointer();
  if (strcmp(argv[1], "dlsym") == 0) ((int (*)(void))dlsym(RTLD_DEFAULT, "MPIX_Teleport"))();
  if (strcmp(argv[1], "cleared") == 0) cleared();
  return MPI_Finalize();
}

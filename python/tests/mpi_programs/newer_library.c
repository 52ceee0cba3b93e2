// A part of an MPI library that is newer than the function table.
#include <stdio.h>

int PMPIX_Teleport(void) {
  puts("teleported");
  return 0;
}

int MPIX_Teleport(void) __attribute__((weak, alias("PMPIX_Teleport")));

// The table clears this one, and the library builds it on the new one.
int PMPI_Abi_set_fortran_info(void) {
  return PMPIX_Teleport();
}

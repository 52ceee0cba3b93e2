// Loads the MPI library LIBRARY with dlopen, starts it and ends it. It is not linked to MPI.
#include <dlfcn.h>
#include <stddef.h>

int main(void) {
  void* library = dlopen(LIBRARY, RTLD_NOW | RTLD_GLOBAL);
  int (*start)(void*, void*) = (int (*)(void*, void*))dlsym(library, "MPI_Init");
  int (*end)(void) = (int (*)(void))dlsym(library, "MPI_Finalize");
  start(NULL, NULL);
  return end();
}

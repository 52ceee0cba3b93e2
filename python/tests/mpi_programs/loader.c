// loader HOW LIBRARY FUNCTION: loads a library and calls a function of it with null arguments. It
// is not linked to MPI. As a plug-in, its `run` does the same for MPI_Init of the library NESTED.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int run(void) {
  void* library = dlopen(getenv("NESTED"), RTLD_NOW);
  return ((int (*)(void*, void*))dlsym(library, "MPI_Init"))(NULL, NULL);
}

int main(int argc, char** argv) {
  const int deep = strcmp(argv[1], "deepbind") == 0 ? RTLD_DEEPBIND : 0;
  void* library = strcmp(argv[1], "dlmopen") == 0 ? dlmopen(LM_ID_NEWLM, argv[2], RTLD_NOW)
                                                  : dlopen(argv[2], RTLD_NOW | deep);
  int (*function)(void*, void*) =
      library != NULL ? (int (*)(void*, void*))dlsym(library, argv[3]) : NULL;
  if (function == NULL) {
    fprintf(stderr, "%s\n", dlerror());
    return 2;
  }
  return function(NULL, NULL);
}

// A preload that tells the shim, and nothing else, that this host is SHIM_HOST, or else "near".
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int gethostname(char* name, size_t room) {
  Dl_info caller;
  if (!dladdr(__builtin_return_address(0), &caller) || !strstr(caller.dli_fname, "libhear.so"))
    return ((int (*)(char*, size_t))dlsym(RTLD_NEXT, "gethostname"))(name, room);
  snprintf(name, room, "%s", getenv("SHIM_HOST") != NULL ? getenv("SHIM_HOST") : "near");
  return 0;
}

// A preload that finds the function behind its own, as many do. It marks each line of `puts`.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>

int puts(const char* line) {
  fputs("> ", stdout);
  return ((int (*)(const char*))dlsym(RTLD_NEXT, "puts"))(line);
}

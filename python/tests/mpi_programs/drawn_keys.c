// A preload that appends each secret that the shim draws from OpenSSL to the file DRAWN_KEYS, as a
// line of hexadecimal digits, so that a test knows what to look for on the wire.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

int RAND_priv_bytes(unsigned char* out, int count) {
  int (*real)(unsigned char*, int) =
      (int (*)(unsigned char*, int))dlsym(RTLD_NEXT, "RAND_priv_bytes");
  const int status = real(out, count);
  FILE* log = fopen(getenv("DRAWN_KEYS"), "a");
  if (log == NULL) abort();
  for (int i = 0; i < count; ++i) fprintf(log, "%02x", out[i]);
  fputc('\n', log);
  fclose(log);
  return status;
}

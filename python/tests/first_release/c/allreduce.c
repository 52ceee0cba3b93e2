// Sums a vector of floats over four ranks in one process, through a network that has no key.
// Usage: allreduce [SCHEME]
#include <hear/hear.h>
#include <stdio.h>
#include <stdlib.h>

enum { RANKS = 4, COUNT = 100 };

static void check(hear_status status) {
  if (status == HEAR_OK) return;
  fprintf(stderr, "%s: %s\n", hear_status_name(status), hear_last_message());
  exit(EXIT_FAILURE);
}

static void run_round(const hear_plan* plan, size_t round, hear_call* calls[RANKS],
                      float values[RANKS][COUNT], float sums[RANKS][COUNT]) {
  hear_round_info info;
  check(hear_plan_round(plan, round, COUNT, &info));
  char* wire = (char*)malloc(RANKS * info.bytes);
  if (wire == NULL) exit(EXIT_FAILURE);

  for (int rank = 0; rank < RANKS; ++rank) {
    check(hear_encrypt(calls[rank], round, 0, COUNT, HEAR_FLOAT32, values[rank],
                       wire + rank * info.bytes, info.bytes));
  }

  // The network combines the ciphertexts. In a sealed round it delivers them all, in rank order.
  const size_t delivered = info.sealed ? RANKS * info.bytes : info.bytes;
  for (int rank = 1; rank < RANKS && !info.sealed; ++rank) {
    check(hear_combine(plan, round, COUNT, wire, wire + rank * info.bytes, info.bytes));
  }

  for (int rank = 0; rank < RANKS; ++rank) {
    check(hear_decrypt(calls[rank], round, 0, COUNT, NULL, wire, delivered, HEAR_FLOAT32,
                       sums[rank], sizeof(sums[rank])));
  }
  free(wire);
}

int main(int argc, char** argv) {
  hear_options options = HEAR_OPTIONS_INIT;
  if (argc > 1) options.scheme = argv[1];
  hear_plan* plan;
  hear_plan_info info;
  check(hear_plan_create(HEAR_FLOAT32, HEAR_SUM, RANKS, COUNT, &options, &plan));
  check(hear_plan_describe(plan, &info));

  hear_comm* comms[RANKS];
  hear_call* calls[RANKS];
  float values[RANKS][COUNT];
  float sums[RANKS][COUNT] = {{0}};
  check(hear_comm_create_local(RANKS, comms));
  for (int rank = 0; rank < RANKS; ++rank) {
    check(hear_call_start(comms[rank], plan, &calls[rank]));
    for (int i = 0; i < COUNT; ++i) values[rank][i] = (float)i + 0.25F * (float)rank;
  }

  for (size_t round = 0; round < info.rounds; ++round) run_round(plan, round, calls, values, sums);

  printf("scheme %s, the network learns %s\n", info.scheme, info.leak);
  for (int rank = 0; rank < RANKS; ++rank) {
    printf("rank %d: %g ... %g\n", rank, sums[rank][0], sums[rank][COUNT - 1]);
    hear_call_free(calls[rank]);
    hear_comm_free(comms[rank]);
  }
  hear_plan_free(plan);
  return EXIT_SUCCESS;
}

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

// Only a key holder can reduce a sealed round. In this binary tree the left rank of each pair does,
// and keeps the result in place of its own part.
static void merge_in_a_tree(size_t round, hear_call* calls[RANKS], hear_part parts[RANKS],
                            char* wire, size_t merged_bytes) {
  for (int step = 1; step < RANKS; step *= 2) {
    for (int rank = 0; rank + step < RANKS; rank += 2 * step) {
      const hear_part pair[2] = {parts[rank], parts[rank + step]};
      check(hear_merge(calls[rank], round, 0, COUNT, pair, 2, wire + rank * merged_bytes,
                       merged_bytes));
      parts[rank].contributors.last = pair[1].contributors.last;
      parts[rank].bytes = merged_bytes;
    }
  }
}

static void run_round(const hear_plan* plan, size_t round, hear_call* calls[RANKS],
                      float values[RANKS][COUNT], float sums[RANKS][COUNT]) {
  hear_round_info info;
  check(hear_plan_round(plan, round, COUNT, &info));
  const size_t room = info.bytes + HEAR_MERGER_BYTES;
  char* wire = (char*)malloc(RANKS * room);
  if (wire == NULL) exit(EXIT_FAILURE);

  hear_part parts[RANKS];
  for (uint32_t rank = 0; rank < RANKS; ++rank) {
    char* own = wire + rank * room;
    check(hear_encrypt(calls[rank], round, 0, COUNT, HEAR_FLOAT32, values[rank], own, room));
    const hear_part part = {{rank, rank}, own, info.bytes};
    parts[rank] = part;
  }

  if (info.sealed) merge_in_a_tree(round, calls, parts, wire, room);
  // The network combines any other round.
  for (int rank = 1; rank < RANKS && !info.sealed; ++rank) {
    check(hear_combine(plan, round, COUNT, wire, parts[rank].data, info.bytes));
  }

  for (int rank = 0; rank < RANKS; ++rank) {
    check(hear_decrypt(calls[rank], round, 0, COUNT, NULL, wire, parts[0].bytes, HEAR_FLOAT32,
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

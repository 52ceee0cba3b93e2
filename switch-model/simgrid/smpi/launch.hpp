#pragma once

#define HEAR_EXPORT extern "C" __attribute__((visibility("default")))

// hearsim-smpi SPECFILE FOLDER FLOPS_PER_S LATENCIES [--cfg=KEY:VALUE]... -- PROGRAM [ARGUMENT]...
//
// Runs the program on SMPI, and writes what became of it to FOLDER/records as lines of JSON.
// LATENCIES is `scenario`, or `simgrid` if the options choose a network model of their own.
HEAR_EXPORT int hear_smpi_main(int argc, char** argv);

// Runs the calling rank until its `main` returns or it calls `exit`.
HEAR_EXPORT void hear_smpi_run_rank(int (*program_main)(int, char**, char**));

namespace hear::sim::smpi {

// Like `exit`, it runs no destructor on the rank's stack. Outside a rank it ends the process.
[[noreturn]] void exit_rank(int status);

}  // namespace hear::sim::smpi

#pragma once

#define HEAR_EXPORT extern "C" __attribute__((visibility("default")))

// hearsim-smpi SPECFILE FOLDER FLOPS_PER_S LATENCIES [--cfg=KEY:VALUE]... -- PROGRAM [ARGUMENT]...
//
// Runs the program on SMPI, and writes what became of it to FOLDER/records as lines of JSON.
// LATENCIES is `scenario`, or `simgrid` if the options choose a network model of their own.
HEAR_EXPORT int hear_smpi_main(int argc, char** argv);

// Linked into every program. SMPI starts a rank here, in that rank's own copy of the program.
#include "launch.hpp"

extern "C" int program_main(int argc, char** argv, char** environment) asm("main");

// SMPI looks for this name before `main`.
HEAR_EXPORT void user_main_() {
  hear_smpi_run_rank(program_main);
}

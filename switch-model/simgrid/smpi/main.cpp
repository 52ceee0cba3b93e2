// All the code is in the library, where the ranks' programs bind to it.
#include "launch.hpp"

int main(int argc, char** argv) {
  return hear_smpi_main(argc, argv);
}

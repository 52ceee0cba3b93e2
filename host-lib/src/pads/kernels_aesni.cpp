#include "pads/aes_x86.hpp"

namespace hear {

constinit const PadKernels kAesniPads = FusedPads<Aesni, Aesni>::kTable;

}  // namespace hear

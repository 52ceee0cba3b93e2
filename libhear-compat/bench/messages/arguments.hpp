// The command line of hear-message-bench.
#pragma once

#include <getopt.h>

#include <algorithm>
#include <array>
#include <sstream>

#include "../common.hpp"
#include "hear/types.hpp"

namespace hear::bench {

inline constexpr const char* kUsage =
    R"(Usage: hear launch -- mpirun -np N hear-message-bench [OPTIONS]

Times messages natively, naively encrypted and through the shim, in one run, and checks them.

  -m [MIN:]MAX    message sizes in bytes (default 16:4194304); k and t are swept at MAX
  --only A,B      of ping_pong, pairs, stencil, allgather, cipher, stream and chopping
  --batches N     batches of each measurement, whose median counts (default 15)
  --batch-us N    length of a batch, unless one call takes longer (default 3000)
  --compute-us N  computation in each step of the stencil (default 0)
  --json          print one JSON object, for `hear fit`
  -h              show this text
)";

enum class Section { ping_pong, pairs, stencil, allgather, cipher, stream, chopping };
inline constexpr std::array<std::string_view, 7> kSections{
    "ping_pong", "pairs", "stencil", "allgather", "cipher", "stream", "chopping"};

struct Arguments {
  std::size_t min_bytes = 16;
  std::size_t max_bytes = std::size_t{4} << 20;
  std::vector<Section> only;
  std::size_t batches = 15;
  double batch_s = 3e-3;
  double compute_s = 0;
  bool json = false;
  bool help = false;

  bool wants(Section section) const {
    return only.empty() || std::ranges::count(only, section) > 0;
  }
};

inline Arguments parse(int argc, char** argv) {
  static constexpr std::size_t kMostBytes = std::size_t{256} << 20;
  static constexpr option kLong[] = {{"only", required_argument, nullptr, 'O'},
                                     {"batches", required_argument, nullptr, 'B'},
                                     {"batch-us", required_argument, nullptr, 'U'},
                                     {"compute-us", required_argument, nullptr, 'C'},
                                     {"json", no_argument, nullptr, 'J'},
                                     {"help", no_argument, nullptr, 'h'},
                                     {}};
  const auto seconds = [](const char* name) {
    return 1e-6 * static_cast<double>(numbers(name, optarg, '\0', 0)[0]);
  };
  Arguments arguments;
  opterr = 0;
  for (int letter = 0; (letter = getopt_long(argc, argv, "m:h", kLong, nullptr)) != -1;) {
    switch (letter) {
      case 'm': {
        const auto sizes = numbers("-m", optarg, ':', 1);
        if (sizes.size() > 2 || sizes.front() > sizes.back() || sizes.back() > kMostBytes) {
          refuse("-m: it takes MAX or MIN:MAX, up to " + std::to_string(kMostBytes));
        }
        arguments.max_bytes = sizes.back();
        arguments.min_bytes = sizes.size() == 2 ? sizes[0] : std::min<std::size_t>(16, sizes[0]);
        break;
      }
      case 'O': {
        std::istringstream names(optarg + std::string(","));
        for (std::string name; std::getline(names, name, ',');) {
          arguments.only.push_back(static_cast<Section>(choose("--only", name, kSections)));
        }
        break;
      }
      case 'B': arguments.batches = numbers("--batches", optarg, '\0', 1)[0]; break;
      case 'U': arguments.batch_s = seconds("--batch-us"); break;
      case 'C': arguments.compute_s = seconds("--compute-us"); break;
      case 'J': arguments.json = true; break;
      case 'h': arguments.help = true; break;
      default: refuse(std::string(argv[optind - 1]) + ": unknown, or missing its value; see -h");
    }
  }
  if (optind < argc) refuse(std::string(argv[optind]) + ": unexpected; see -h");
  return arguments;
}

}  // namespace hear::bench

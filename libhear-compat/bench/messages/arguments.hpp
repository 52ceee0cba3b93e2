// The command line of hear-message-bench.
#pragma once

#include <algorithm>
#include <array>
#include <sstream>
#include <tuple>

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
  for (int letter = 0; (letter = next_option(argc, argv, "m:h", kLong)) != -1;) {
    switch (letter) {
      case 'm':
        std::tie(arguments.min_bytes, arguments.max_bytes) = size_range(optarg, 16, kMostBytes);
        break;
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
      default: break;
    }
  }
  return arguments;
}

}  // namespace hear::bench

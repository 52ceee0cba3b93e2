// The benchmark's command line. The short options are those of the OSU micro-benchmarks.
#pragma once

#include <mpi.h>

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "common.hpp"
#include "hear/error.hpp"
#include "hear/types.hpp"

namespace hear::bench {

inline constexpr const char* kUsage = R"(Usage: hear launch -- mpirun -np N hear-mpi-bench [OPTIONS]

Times MPI_Allreduce sums with and without the shim, in one run.

  -m [MIN:]MAX    message sizes in bytes, doubling (default 4:1048576)
  -i N            timed iterations (default 1000, or 100 above 8192 bytes)
  -x N            warm-up iterations (default 200, or 10 above 8192 bytes)
  -T TYPE         mpi_int (default), mpi_char, mpi_float or mpi_double
  -f              also print the minimum and maximum over ranks, and the iterations
  -c              check the results
  --blocks A,B,C  repeat each size with pipeline blocks of these many elements
  --breakdown     split the protected latency into its parts
  -h              show this text
)";

struct Arguments {
  std::size_t min_bytes = 4;
  std::size_t max_bytes = std::size_t{1} << 20;
  std::optional<std::size_t> iterations;
  std::optional<std::size_t> warm_up;
  std::string_view type_name = "mpi_int";
  MPI_Datatype type = MPI_INT;
  Dtype dtype = Dtype::int32;
  bool full = false;
  bool validate = false;
  bool breakdown = false;
  bool help = false;
  std::vector<std::size_t> blocks;
};

inline Arguments parse(int argc, char** argv) {
  static constexpr std::array<std::string_view, 4> kTypes{"mpi_int", "mpi_char", "mpi_float",
                                                          "mpi_double"};
  static constexpr option kLong[] = {{"blocks", required_argument, nullptr, 'B'},
                                     {"breakdown", no_argument, nullptr, 'D'},
                                     {"help", no_argument, nullptr, 'h'},
                                     {}};
  Arguments arguments;
  for (int letter = 0; (letter = next_option(argc, argv, "m:i:x:T:fch", kLong)) != -1;) {
    switch (letter) {
      case 'm': std::tie(arguments.min_bytes, arguments.max_bytes) = size_range(optarg, 4); break;
      case 'i': arguments.iterations = numbers("-i", optarg, '\0', 1)[0]; break;
      case 'x': arguments.warm_up = numbers("-x", optarg, '\0', 0)[0]; break;
      case 'T': {
        const std::size_t index = choose("-T", optarg, kTypes);
        arguments.type_name = kTypes[index];
        arguments.type = std::array{MPI_INT, MPI_SIGNED_CHAR, MPI_FLOAT, MPI_DOUBLE}[index];
        arguments.dtype =
            std::array{Dtype::int32, Dtype::int8, Dtype::float32, Dtype::float64}[index];
        break;
      }
      case 'f': arguments.full = true; break;
      case 'c': arguments.validate = true; break;
      case 'B': arguments.blocks = numbers("--blocks", optarg, ',', 1); break;
      case 'D': arguments.breakdown = true; break;
      case 'h': arguments.help = true; break;
      default: break;
    }
  }
  return arguments;
}

}  // namespace hear::bench

// Moves the data of a collective access whose views have gaps, through the shim's own descriptor.
#pragma once

#include <cstdint>
#include <vector>

#include "datatype/layout.hpp"
#include "io/region.hpp"
#include "runtime/task.hpp"

namespace hear::shim {

enum class Verb { read, write };

// One rank's part. `data` has the bytes of `region`.
struct Transfer {
  std::shared_ptr<File> file;
  Verb verb;
  Layout data;
  Region region;
  // False if the program may be writing the file by other calls meanwhile, since those need not
  // lock it.
  bool may_rewrite_gaps = false;
};

// All ranks call it with the same `outlines`, one for each. Where the runs are far apart, each rank
// reads or writes its own. Otherwise it is two-phase I/O: stripes of the file are dealt out among
// aggregators, which exchange the runs in them with their owners by sealed messages.
// Returns MPI_SUCCESS or an error class, which other ranks' data may have suffered from too.
Task<int> move_data(const Transfer& transfer, const std::vector<Outline>& outlines,
                    std::uint64_t operation);

}  // namespace hear::shim

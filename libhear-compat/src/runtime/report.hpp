// What the shim tells its user: a line at the start, and HEAR_REPORT at the end.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "base/real.hpp"
#include "hear/secret.hpp"

namespace hear::shim {

std::string start_up_line();
// The first call sets the report's start time.
void note_start_time();

// Counts one rank's part in one reduction. Like `count_node_local` and `count_sealed`, it does
// nothing without HEAR_REPORT.
void count_reduction(std::string_view scheme, bool offloadable, std::size_t bytes);
// Plaintext that HEAR_TRUST=node let this rank share inside its node.
void count_node_local(std::size_t bytes);

// What one rank has sealed and sent, other than for a reduction.
enum class Traffic { point_to_point, collective, one_sided, io };
void count_sealed(Traffic traffic, std::size_t bytes);
// Returns how often this rank has now made the call.
std::uint64_t count_unprotected(const char* call);

// Collective. Rank 0 writes the sums over all ranks.
void write_report(MPI_Comm job, const Secret& secret);

// Writes all of the file, or else leaves it as it was and returns false.
bool write_whole(const std::string& path, const std::string& text);

}  // namespace hear::shim

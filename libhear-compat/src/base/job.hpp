// Which job this process belongs to, and where it runs.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>

namespace hear::shim {

// The job's ids, from the environment. They reach a rank through the launcher, so whoever alters
// MPI's traffic cannot alter them. In the key exchange, ranks send each other this struct's bytes.
struct JobIdentity {
  using Id = std::array<char, 256>;  // zeros if it is not known

  // Throws if an id is too long.
  static JobIdentity of_this_process();
  bool is_known() const { return *this != JobIdentity{}; }
  bool operator==(const JobIdentity&) const = default;

  // Describes how the two identities differ, or returns nothing if they belong to one job.
  // Launchers do not pass the scheduler's variables to every node, so an id that only one side has
  // is ignored, as long as both share another id.
  std::optional<std::string> difference_from(const JobIdentity& theirs) const;

  Id scheduler{};  // HEAR_JOB_ID, or the batch system's
  Id launch{};     // HEAR_LAUNCH_ID
  Id launcher{};   // from mpirun, srun or torchrun, if the launcher exports an id
};

// The first id that is known, or else this host's name and this process's id.
std::string job_id();
// The path with each %j replaced by that id.
std::string with_job_id(std::string_view path);

std::string host_name();

}  // namespace hear::shim

// How the ranks agree on a recording, in MPI_Init.
#include <climits>
#include <system_error>
#include <vector>

#include "base/failure.hpp"
#include "base/options.hpp"
#include "hear/sealed.hpp"
#include "record/job_file.hpp"
#include "record/recorder.hpp"
#include "runtime/record_hooks.hpp"
#include "runtime/report.hpp"

namespace hear::shim::record {
namespace {

// On rank 0, the first rank of each rank's host. Collective.
std::vector<int> gather_hosts(const Context& world) {
  MPI_Comm host = MPI_COMM_NULL;
  int first = world.geometry.rank;
  check(HEAR_REAL(Comm_split_type)(world.private_comm, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL,
                                   &host));
  check(HEAR_REAL(Bcast)(&first, 1, MPI_INT, 0, host));
  check(HEAR_REAL(Comm_free)(&host));
  std::vector<int> host_of(world.geometry.rank == 0 ? world.geometry.local.size : 0);
  check(HEAR_REAL(Gather)(&first, 1, MPI_INT, host_of.data(), 1, MPI_INT, 0, world.private_comm));
  return host_of;
}

// Returns the folder for the ranks' files, which is empty if there will be none.
std::string write_job_file(const Placement& placement, const std::string& id) {
  const std::string& path = options().record_path;
  std::error_code error;
  const std::filesystem::path folder = folder_of(std::filesystem::absolute(path, error), id);
  if (error || folder.native().size() >= PATH_MAX ||
      !write_whole(path, job_file_text(placement, folder))) {
    say("HEAR_RECORD: cannot write " + path);
    return "";
  }
  if (!placement.is_true) {
    say("HEAR_RECORD: the ranks are not dealt evenly to the hosts, so " + path +
        " gives each rank a host of its own");
  }
  return folder;
}

// Ranks can differ in their working directory and in what %j stands for, so all take rank 0's
// folder. It is sealed, or the network could choose where they write. Collective.
std::string share_folder(const Context& world, std::string folder) {
  Sealer sealer(world.secret.derive("folder of a recording"), world.geometry.rank,
                world.geometry.local.size, options().key_bits);
  const Envelope envelope{.sender = 0, .receiver = kEveryRank, .tag = 0, .sequence = 0};
  folder.resize(PATH_MAX);
  std::vector<std::byte> sealed(sealed_size(folder.size()));
  if (world.geometry.rank == 0)
    sealer.seal(envelope, std::as_bytes(std::span(folder)), sealed.data());
  check(HEAR_REAL(Bcast)(sealed.data(), static_cast<int>(sealed.size()), MPI_BYTE, 0,
                         world.private_comm));
  if (world.geometry.rank != 0)
    sealer.open(envelope, sealed, reinterpret_cast<std::byte*>(folder.data()));
  return folder.substr(0, folder.find('\0'));
}

}  // namespace

void begin(Context& world) {
  if (options().record_path.empty()) return;
  MPI_Comm parent = MPI_COMM_NULL;
  PMPI_Comm_get_parent(&parent);
  if (parent != MPI_COMM_NULL) return;  // a spawned job would replace its parent's file

  constexpr std::size_t kIdBytes = 6;
  const std::string id = name_of(world, kIdBytes);
  const std::vector<int> host_of = gather_hosts(world);
  const std::string folder =
      share_folder(world, world.geometry.rank == 0 ? write_job_file(Placement(host_of), id) : "");
  if (!folder.empty()) open_journal(folder, id, world.geometry.rank, world.geometry.local.size);
}

}  // namespace hear::shim::record

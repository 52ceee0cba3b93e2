// A window's synchronisation: which ranks this one may access now, and what ends those accesses.
//
// Each function is the MPI call of that name, and refuses one that is out of place with
// MPI_ERR_RMA_SYNC. An error that a target found is thrown after the call has had its effect.
#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "one_sided/origin.hpp"
#include "one_sided/target.hpp"

namespace hear::shim::one_sided {

class Epochs {
 public:
  // With `is_shared`, the program reaches other ranks' memory by loads and stores, so no
  // synchronisation can be put off until the first access.
  Epochs(std::shared_ptr<Context> context, std::shared_ptr<Target> target, bool is_shared)
      : context_(std::move(context)), target_(std::move(target)), is_shared_(is_shared) {}

  void fence(int assertions);

  void post(const std::vector<int>& origins, int assertions);
  void start(const std::vector<int>& targets, int assertions);
  void complete();
  void wait();
  bool test();

  void lock(int lock_type, int rank, int assertions);
  void unlock(int rank);
  void lock_all(int assertions);
  void unlock_all();

  enum class Completion { local, remote };
  void flush(int rank, Completion completion);
  void flush_all(Completion completion);

  // Call it before each access. It waits until the epoch allows accesses to `rank`, and returns the
  // Origin for that rank.
  std::shared_ptr<Origin> admit(int rank);
  // Refuses to free the window while an epoch is open.
  void require_closed();
  // Collective.
  void barrier();

 private:
  // `after_fence` becomes `fence` with the first access. Until then another epoch may begin.
  enum class Mode { none, after_fence, fence, started, locks, lock_all };

  // A target in the current access epoch.
  struct Peer {
    Peer(const std::shared_ptr<Context>& context, int target_rank)
        : rank(target_rank), origin(context, target_rank) {}

    const int rank;
    Origin origin;
    OperationPtr post;        // the receive of its MPI_Win_post, if there is one to wait for
    bool takes_lock = false;  // false with MPI_MODE_NOCHECK
    std::atomic<bool> is_ready = true;  // false while a lock that must come first is not yet sent
  };
  using Peers = std::vector<std::shared_ptr<Peer>>;

  bool is_self(int rank) const { return rank == context_->geometry.rank; }
  void require_rank(int rank) const;
  // The caller of the next three functions must hold the mutex.
  bool is_between_epochs() const { return mode_ == Mode::none || mode_ == Mode::after_fence; }
  std::shared_ptr<Peer> add_peer(int rank);
  Peers all_peers() const;

  void acquire(Peer& peer, bool is_exclusive);
  void release(Peer& peer);
  // Waits until all accesses to these peers are complete at the origin, and returns the first
  // error.
  static int wait_for_accesses(const Peers& peers);
  static void flush(const Peers& peers, Completion completion);
  void end_access_epoch(Mode next);

  const std::shared_ptr<Context> context_;
  const std::shared_ptr<Target> target_;
  const bool is_shared_;

  std::mutex mutex_;
  Mode mode_ = Mode::none;
  bool locks_on_first_access_ = false;  // under MPI_Win_lock_all
  std::map<int, std::shared_ptr<Peer>> peers_;
  std::optional<int> exposed_to_;  // the number of origins, from MPI_Win_post to MPI_Win_wait
};

}  // namespace hear::shim::one_sided

#include "one_sided/epochs.hpp"

#include <utility>

namespace hear::shim::one_sided {
namespace {

void require_sync(bool is_in_place) {
  if (!is_in_place) throw Refusal(MPI_ERR_RMA_SYNC);
}

// An assertion that a call has no use for is harmless, and MPICH lets it pass.
void check_assertions(int assertions) {
  constexpr int kAll = MPI_MODE_NOCHECK | MPI_MODE_NOSTORE | MPI_MODE_NOPUT | MPI_MODE_NOPRECEDE |
                       MPI_MODE_NOSUCCEED;
  if ((assertions & ~kAll) != 0) throw Refusal(MPI_ERR_ASSERT);
}

bool needs_check(int assertions) {
  check_assertions(assertions);
  return (assertions & MPI_MODE_NOCHECK) == 0;
}

void throw_if_error(int error) {
  if (error != MPI_SUCCESS) throw Refusal(error);
}

}  // namespace

void Epochs::require_rank(int rank) const {
  if (rank < 0 || rank >= context_->geometry.members()) throw Refusal(MPI_ERR_RANK);
}

std::shared_ptr<Epochs::Peer> Epochs::add_peer(int rank) {
  return peers_[rank] = std::make_shared<Peer>(context_, rank);
}

Epochs::Peers Epochs::all_peers() const {
  Peers all;
  all.reserve(peers_.size());
  for (const auto& [rank, peer] : peers_) all.push_back(peer);
  return all;
}

int Epochs::wait_for_accesses(const Peers& peers) {
  int error = MPI_SUCCESS;
  for (const auto& peer : peers) {
    peer->origin.wait();
    error = first_error(error, peer->origin.take_error());
  }
  order_loads_and_stores();
  return error;
}

void Epochs::end_access_epoch(Mode next) {
  const std::lock_guard lock(mutex_);
  peers_.clear();
  mode_ = next;
}

std::shared_ptr<Origin> Epochs::admit(int rank) {
  require_rank(rank);
  std::shared_ptr<Peer> peer;
  bool must_lock = false;
  {
    const std::lock_guard lock(mutex_);
    if (mode_ == Mode::after_fence) mode_ = Mode::fence;
    if (const auto found = peers_.find(rank); found != peers_.end()) {
      peer = found->second;
    } else {
      require_sync(mode_ == Mode::fence || mode_ == Mode::lock_all);
      peer = add_peer(rank);
      must_lock = peer->takes_lock = mode_ == Mode::lock_all && locks_on_first_access_;
      peer->is_ready = !must_lock;
    }
  }
  if (must_lock) {
    // The target keeps later requests back until it has granted the lock.
    peer->origin.ask(Kind::lock_for_all);
    peer->is_ready = true;
  }
  progress_until([&] { return peer->is_ready.load(); });
  if (peer->post) mismatch_or_abort(peer->post->wait().error);
  return {peer, &peer->origin};
}

void Epochs::require_closed() {
  const std::lock_guard lock(mutex_);
  require_sync(is_between_epochs() && !exposed_to_);
}

void Epochs::barrier() {
  mismatch_or_abort(shim::barrier(context_, context_->next_operation()).get());
}

// Whatever is asserted, the barrier keeps the next epoch's accesses from a rank still in this one.
void Epochs::fence(int assertions) {
  check_assertions(assertions);
  Peers peers;
  {
    const std::lock_guard lock(mutex_);
    require_sync((is_between_epochs() || mode_ == Mode::fence) && !exposed_to_);
    peers = all_peers();
  }
  for (const auto& peer : peers) peer->origin.ask(Kind::flush);
  const int error = wait_for_accesses(peers);
  barrier();
  end_access_epoch((assertions & MPI_MODE_NOSUCCEED) != 0 ? Mode::none : Mode::after_fence);
  throw_if_error(error);
}

void Epochs::post(const std::vector<int>& origins, int assertions) {
  const bool tells_origins = needs_check(assertions);
  {
    const std::lock_guard lock(mutex_);
    require_sync(!exposed_to_ && mode_ != Mode::fence);
    exposed_to_ = static_cast<int>(origins.size());
  }
  order_loads_and_stores();
  if (!tells_origins) return;
  for (const int origin : origins) send_bytes(context_, {origin, kPostTag}, {});
}

void Epochs::start(const std::vector<int>& targets, int assertions) {
  const bool waits_for_posts = needs_check(assertions);
  Peers peers;
  {
    const std::lock_guard lock(mutex_);
    require_sync(is_between_epochs());
    mode_ = Mode::started;
    for (const int rank : targets) peers.push_back(add_peer(rank));
  }
  if (!waits_for_posts) return;
  for (const auto& peer : peers) {
    peer->post = start_receive(context_, {peer->rank, kPostTag}, Layout());
    if (is_shared_) mismatch_or_abort(peer->post->wait().error);
  }
}

void Epochs::complete() {
  Peers peers;
  {
    const std::lock_guard lock(mutex_);
    require_sync(mode_ == Mode::started);
    peers = all_peers();
  }
  order_loads_and_stores();
  // A target that has posted must not wait for one that has not.
  Peers untold = peers;
  const auto tell = [&](const std::shared_ptr<Peer>& peer) {
    if (peer->post && !peer->post->ended.is_set()) return false;
    if (peer->post) mismatch_or_abort(peer->post->outcome.error);
    if (is_self(peer->rank)) {
      ++target_->completions;
    } else {
      peer->origin.ask(Kind::complete);
    }
    return true;
  };
  progress_until([&] {
    std::erase_if(untold, tell);
    return untold.empty();
  });
  const int error = wait_for_accesses(peers);
  end_access_epoch(Mode::none);
  throw_if_error(error);
}

void Epochs::wait() {
  int origins = 0;
  {
    const std::lock_guard lock(mutex_);
    require_sync(exposed_to_.has_value());
    origins = *exposed_to_;
  }
  progress_until([&] { return target_->completions >= origins; });
  target_->completions -= origins;
  const std::lock_guard lock(mutex_);
  exposed_to_.reset();
}

bool Epochs::test() {
  catch_up();
  const std::lock_guard lock(mutex_);
  require_sync(exposed_to_.has_value());
  if (target_->completions < *exposed_to_) return false;
  target_->completions -= *std::exchange(exposed_to_, std::nullopt);
  return true;
}

// Waits until the lock is granted, because programs that take several locks in a fixed order rely
// on that.
void Epochs::acquire(Peer& peer, bool is_exclusive) {
  if (is_self(peer.rank)) {
    catch_up();  // a rank that polls its own window must let the others' requests in
    Event granted;
    target_->locks.acquire(is_exclusive, granted);
    granted.wait();
  } else {
    peer.origin.ask(is_exclusive ? Kind::lock_exclusive : Kind::lock_shared);
    peer.origin.wait();
  }
}

void Epochs::release(Peer& peer) {
  order_loads_and_stores();
  if (!is_self(peer.rank)) return peer.origin.ask(peer.takes_lock ? Kind::unlock : Kind::flush);
  if (peer.takes_lock) target_->locks.release();
  catch_up();  // a round of progress tells the next holder
}

void Epochs::lock(int lock_type, int rank, int assertions) {
  if (lock_type != MPI_LOCK_SHARED && lock_type != MPI_LOCK_EXCLUSIVE)
    throw Refusal(MPI_ERR_LOCKTYPE);
  const bool takes_lock = needs_check(assertions);
  if (rank == MPI_PROC_NULL) return;
  require_rank(rank);
  std::shared_ptr<Peer> peer;
  {
    const std::lock_guard lock(mutex_);
    require_sync((is_between_epochs() || mode_ == Mode::locks) && !peers_.contains(rank));
    mode_ = Mode::locks;
    peer = add_peer(rank);
    peer->takes_lock = takes_lock;
  }
  if (takes_lock) acquire(*peer, lock_type == MPI_LOCK_EXCLUSIVE);
  order_loads_and_stores();
}

void Epochs::unlock(int rank) {
  if (rank == MPI_PROC_NULL) return;
  require_rank(rank);
  std::shared_ptr<Peer> peer;
  {
    const std::lock_guard lock(mutex_);
    require_sync(mode_ == Mode::locks && peers_.contains(rank));
    peer = peers_.at(rank);
  }
  release(*peer);
  const int error = wait_for_accesses({peer});
  {
    const std::lock_guard lock(mutex_);
    peers_.erase(rank);
    if (peers_.empty()) mode_ = Mode::none;
  }
  throw_if_error(error);
}

// Only memory that the program can load from is locked now, and any other on the first access.
void Epochs::lock_all(int assertions) {
  const bool takes_locks = needs_check(assertions);
  Peers peers;
  {
    const std::lock_guard lock(mutex_);
    require_sync(is_between_epochs());
    mode_ = Mode::lock_all;
    locks_on_first_access_ = takes_locks;
    if (takes_locks && is_shared_) {
      for (int rank = 0; rank < context_->geometry.members(); ++rank) add_peer(rank);
    } else if (takes_locks) {
      add_peer(context_->geometry.rank);
    }
    peers = all_peers();
  }
  for (const auto& peer : peers) {
    peer->takes_lock = true;
    acquire(*peer, false);
  }
  order_loads_and_stores();
}

void Epochs::unlock_all() {
  Peers peers;
  {
    const std::lock_guard lock(mutex_);
    require_sync(mode_ == Mode::lock_all);
    peers = all_peers();
  }
  for (const auto& peer : peers) release(*peer);
  const int error = wait_for_accesses(peers);
  end_access_epoch(Mode::none);
  throw_if_error(error);
}

// It runs a round even if nothing is pending, as programs poll with an access and a flush.
void Epochs::flush(const Peers& peers, Completion completion) {
  if (completion == Completion::remote) {
    for (const auto& peer : peers) peer->origin.ask(Kind::flush);
  }
  progress_or_yield();
  throw_if_error(wait_for_accesses(peers));
}

void Epochs::flush(int rank, Completion completion) {
  if (rank == MPI_PROC_NULL) return;
  require_rank(rank);
  Peers peers;
  {
    const std::lock_guard lock(mutex_);
    const auto found = peers_.find(rank);
    require_sync(mode_ == Mode::lock_all || (mode_ == Mode::locks && found != peers_.end()));
    if (found != peers_.end()) peers.push_back(found->second);
  }
  flush(peers, completion);
}

void Epochs::flush_all(Completion completion) {
  Peers peers;
  {
    const std::lock_guard lock(mutex_);
    require_sync(mode_ == Mode::lock_all || mode_ == Mode::locks);
    peers = all_peers();
  }
  flush(peers, completion);
}

}  // namespace hear::shim::one_sided

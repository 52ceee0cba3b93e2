// A transport carries the messages of all the communicators among one set of processes.
//
// A program that calls MPI_Init has one, for the whole job. It takes two of the library's
// communicators, so that bodies which wait for their receive do not slow the matching of frames.
#pragma once

#include <array>
#include <atomic>
#include <memory>
#include <mutex>
#include <vector>

#include "message/link.hpp"
#include "message/matching.hpp"
#include "runtime/context.hpp"
#include "runtime/engine.hpp"

namespace hear::shim {

inline constexpr int kFrameTag = 3;

class Transport final : public Pollable {
 public:
  // Collective. It takes over `private_comm`. `new_secret` is for this transport alone.
  Transport(MPI_Comm private_comm, const Secret& new_secret, bool shared);
  ~Transport() override;
  Transport(const Transport&) = delete;
  Transport& operator=(const Transport&) = delete;

  // Stops listening, and frees the communicators. Call it once, outside any task.
  void close();

  Link& link_to(int peer) {
    Link* link = links_[peer].load(std::memory_order_acquire);
    return link != nullptr ? *link : make_link(peer);
  }
  // Whether that process is on this one's node, and HEAR_TRUST=node is set.
  bool trusts(int peer) const { return !on_this_node_.empty() && on_this_node_[peer]; }

  int body_tag(std::uint64_t body_number) const;
  std::uint64_t polls() const { return polls_.load(std::memory_order_relaxed); }
  // The next poll will flush the link.
  void list_busy(Link& link);
  // Whether any message that this process has started to send has not yet left.
  bool is_sending() const { return has_busy_links_ || long_sends > 0; }

  bool poll() override;

  MPI_Comm frame_comm;
  MPI_Comm body_comm;
  const std::uint64_t id;
  // False if it serves only one communicator that reaches another job, and ends with that.
  const bool is_shared;
  Matching matching;
  std::atomic<std::size_t> long_sends = 0;  // sends with a body that have not ended

 private:
  struct Listener {
    MPI_Request request = MPI_REQUEST_NULL;
    alignas(64) std::array<std::byte, kMostFrameBytes> frame;
  };

  Link& make_link(int peer);
  bool flush_busy_links();
  bool listen();
  bool take_frame();
  void deliver(Link& from, std::span<std::byte> frame);
  void break_link(Link& link);

  const Secret secret_;
  int own_rank_ = 0;
  int largest_tag_;
  std::vector<bool> on_this_node_;
  std::vector<std::atomic<Link*>> links_;  // owned; null until the first use

  std::mutex mutex_;
  std::vector<Link*> busy_links_;
  std::atomic<bool> has_busy_links_ = false;
  std::atomic<std::uint64_t> polls_ = 0;

  // Used only by the polling thread. The listeners are a ring of receives for frames, in the order
  // in which they were posted.
  std::array<Listener, kIsOpenMpi ? 8 : 1> listeners_;
  std::uint64_t frames_taken_ = 0;
  std::uint64_t listeners_posted_ = 0;
  std::vector<Link*> flushed_links_;
};

inline Link& link_to_member(const Context& context, int member) {
  return context.transport->link_to((*context.transport_ranks)[member]);
}

}  // namespace hear::shim

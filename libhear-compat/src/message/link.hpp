// This process's end of its traffic with one other: the keys, and the frames on their way out.
#pragma once

#include <atomic>
#include <chrono>
#include <deque>
#include <memory>
#include <mutex>
#include <vector>

#include "datatype/layout.hpp"
#include "message/message_format.hpp"
#include "runtime/operation.hpp"

namespace hear::shim {

class Transport;

class Link {
 public:
  Link(Transport& owner, const Secret& secret, int own_rank, int other, bool sealed);

  // Queues a record, in order with the others, and sends it unless it may be held. `source` is the
  // memory that `record.data` lies in. The operation ends once the record has been copied.
  OperationPtr post(const Record& record, const Layout& source, bool may_be_held);
  OperationPtr post(const Head& head, const Body& body) { return post({head, body}, {}, false); }

  // Hands the library as many frames as may be in flight. True if it did anything.
  bool flush();

  // Reserves `chunks` unused nonces for a new body, and a library tag that no recent body has.
  Body next_body(std::uint64_t chunks);

  Transport& transport;
  const int peer;        // a rank of the transport
  const bool is_sealed;  // false inside a node with HEAR_TRUST=node
  BodyKey bodies_out;
  BodyKey bodies_in;
  FrameKey frames_in;  // used only by the polling thread
  // Set when a frame fails authentication. Nobody knows which receives that frame was for, so all
  // receives from the peer then fail.
  std::atomic<bool> is_broken = false;

 private:
  struct Frame {
    std::size_t bytes = 0;
    MPI_Request request = MPI_REQUEST_NULL;
    alignas(64) std::array<std::byte, kMostFrameBytes> wire;
  };
  // A record for which there was no room.
  struct Waiting {
    Record record;
    Layout source;
    OperationPtr operation;
  };

  bool append(const Record& record);
  bool is_in_burst();
  bool flush(std::unique_lock<std::mutex>& lock);
  void send(Frame& frame);
  std::size_t count_completed();
  void note_whether_busy();

  std::mutex mutex_;
  std::unique_ptr<Frame> open_;  // takes the next records; null if there is none
  std::deque<Waiting> waiting_;
  std::vector<std::unique_ptr<Frame>> spare_;
  bool is_flushing_ = false;
  bool is_listed_ = false;  // the transport has this link in its list of busy links
  PendingWork work_;
  std::size_t burst_length_ = 0;
  std::uint64_t burst_poll_ = 0;
  std::chrono::steady_clock::time_point last_post_;

  // Used only by the thread that is flushing.
  FrameKey frames_out_;
  std::deque<std::unique_ptr<Frame>> in_flight_;

  std::atomic<std::uint64_t> next_nonce_ = 0;
  std::atomic<std::uint64_t> next_body_ = 0;
};

}  // namespace hear::shim

// One communicator's links to the other ranks, and its matching of messages with receives.
// Everything here needs the messages' lock.
#pragma once

#include <list>
#include <map>
#include <memory>
#include <set>
#include <unordered_map>

#include "message/messages.hpp"
#include "runtime/progress.hpp"

namespace hear::shim {

// Chunks of one message that are in flight, on either side.
inline constexpr std::size_t kChunkWindow = 4;

// A receive, as the mailbox knows it.
class Recipient {
 public:
  virtual ~Recipient() = default;
  virtual void accept(Letter letter) = 0;
  virtual void end_unmatched(const Outcome& outcome) = 0;
};

class Mailbox : public std::enable_shared_from_this<Mailbox> {
 public:
  // Makes it on first use. Waiting for the private communicator must come before the lock.
  static Mailbox& of(Context& context);
  explicit Mailbox(const Context& context);
  ~Mailbox();
  Mailbox(const Mailbox&) = delete;
  Mailbox& operator=(const Mailbox&) = delete;

  Link& link_to(int peer) { return link(outgoing_, own_rank_, peer, peer); }
  Link& link_from(int peer) { return link(incoming_, peer, own_rank_, peer); }

  // Each calls `then`, with whether it went well, once the buffer is free again.
  void send_head(int peer, const Head& head, std::size_t rest_bytes, HeadBuffer& buffer,
                 std::function<void(bool)> then);
  void send_body(int peer, std::uint64_t sequence, std::span<const std::byte> body,
                 bool synchronous, std::function<void(bool)> then);
  void receive_body(int peer, std::uint64_t sequence, std::span<std::byte> body,
                    std::function<void(bool)> then);
  // Calls `then` with true when the peer asks for this message, or with false if it never can.
  void await_request(int peer, std::uint64_t sequence, std::function<void(bool)> then);

  void post(Address from, std::shared_ptr<Recipient> recipient);
  bool withdraw(const Recipient* recipient);
  std::optional<Outcome> probe(Address from, std::optional<Letter>* taken);
  Outcome outcome_of(const Letter& letter) const;
  // Says on stderr what happened, and returns the error class.
  int reject(int peer) const;

  std::size_t sends = 0;  // that have not ended

 private:
  using Links = std::unordered_map<int, Link>;

  Link& link(Links& links, int sender, int receiver, int peer);
  int body_tag(std::uint64_t sequence) const;
  void listen();
  void take_head(int peer, std::size_t bytes);
  void break_link(int peer);
  std::optional<Outcome> failure_for(Address from) const;
  std::list<Letter>::iterator find(Address from);

  MPI_Comm comm_;
  Secret secret_;
  int own_rank_;
  int first_peer_;  // rank 0 of the group that the program addresses
  int ranks_;
  int largest_tag_ = 32767;
  Links outgoing_;
  Links incoming_;
  // Once a head fails, nobody knows which receive it was for, so all from that rank fail.
  std::set<int> broken_;
  HeadBuffer head_{};
  std::list<Letter> letters_;
  std::list<std::pair<Address, std::shared_ptr<Recipient>>> posted_;
  std::map<std::pair<int, std::uint64_t>, std::function<void(bool)>> offers_;
};

}  // namespace hear::shim

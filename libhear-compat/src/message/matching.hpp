// Matches messages with receives, for all the contexts of a transport.
//
// Messages and receives are kept in hash tables by pattern, in which a wildcard is a value like any
// other. Of the receives that could take a message, the one that was posted first does.
#pragma once

#include <cstdint>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <unordered_map>
#include <vector>

#include "message/message_format.hpp"
#include "message/messages.hpp"

namespace hear::shim {

class Link;

// The mailbox, tag and source that a receive asks for, or that a message has.
struct Pattern {
  Pattern(const Context& context, Address from)
      : mailbox(mailbox_of(context, from.stream)), tag(from.tag), source(from.peer) {}
  explicit Pattern(const Head& head) : mailbox(head.mailbox), tag(head.tag), source(head.source) {}
  bool operator==(const Pattern&) const = default;

  static std::uint64_t mailbox_of(const Context& context, Stream stream) {
    return context.id + static_cast<std::uint32_t>(stream);
  }
  bool has_wildcard() const { return source == MPI_ANY_SOURCE || tag == MPI_ANY_TAG; }

  struct Hash {
    std::size_t operator()(const Pattern& pattern) const {
      constexpr std::uint64_t kOddMultiplier = 0x9E37'79B9'7F4A'7C15;
      return pattern.mailbox + static_cast<std::uint64_t>(pattern.tag) +
             static_cast<std::uint64_t>(pattern.source) * kOddMultiplier;
    }
  };

  std::uint64_t mailbox;
  std::int64_t tag;
  int source;
};

struct Message {
  Message(Link& link, const Record& arrived);

  Link& from;
  std::vector<std::byte> data;
  Record record;  // its `data` points into the vector above
  // Only for a message from this process to itself, whose data is not in the record: the data, and
  // the send that waits until the data has been copied.
  Layout own_data;
  OperationPtr own_send;
};

class Receive final : public Operation {
 public:
  Receive(std::shared_ptr<Context> on, Pattern wanted, Layout into, bool is_awaited)
      : Operation(is_awaited), context(std::move(on)), pattern(wanted), data(std::move(into)) {}

  void cancel() override;

  const std::shared_ptr<Context> context;
  const Pattern pattern;
  const Layout data;

 private:
  friend class Matching;

  // Valid while the receive is posted, and guarded by the mutex of `Matching`.
  std::uint64_t number_ = 0;
  std::shared_ptr<Receive> next_;
};

// `accept` moves a matched message's data, and ends the receive. It and `report_forgery` are
// defined in receiving.cpp.
void accept(std::shared_ptr<Receive> receive, const Message& message);
void accept(std::shared_ptr<Receive> receive, Link& from, const Record& record);
// Says on stderr that a message failed authentication.
void report_forgery(const Link& from);

Outcome outcome_of(const Context& context, const Head& head);

class Matching {
 public:
  void post(std::shared_ptr<Receive> receive);
  // Does nothing if the receive has already been matched.
  void cancel(Receive& receive);
  std::optional<Outcome> probe(const Context& context, Pattern pattern,
                               std::shared_ptr<Message>* taken);
  void drop_messages(std::uint64_t mailbox);
  void cancel_all();

  void arrive_from_self(std::shared_ptr<Message> message);

  // Only the polling thread may call `arrive` and `fail_receives_from`.
  void arrive(Link& from, const Record& record);
  void fail_receives_from(const Link& broken);

 private:
  // In the order of posting.
  struct ReceiveQueue {
    std::shared_ptr<Receive> first;
    Receive* last = nullptr;
  };
  using Posted = std::unordered_map<Pattern, ReceiveQueue, Pattern::Hash>;

  // A message is in its mailbox's list, and in the queue of its own pattern.
  struct Filed;
  using Mailbox = std::list<Filed>;
  struct Filed {
    std::shared_ptr<Message> message;
    Mailbox::iterator next_alike;  // the next message of the same pattern, if there is one
  };
  struct MessageQueue {
    Mailbox::iterator first;
    Mailbox::iterator last;
  };

  std::shared_ptr<Receive> take_receive(const Pattern& message);
  std::shared_ptr<Receive> unlink(Posted::iterator queue, Receive* before);
  std::vector<std::shared_ptr<Receive>> take_receives_if(const auto& is_wanted);
  void file(std::shared_ptr<Message> message);
  std::shared_ptr<Message> find_message(const Pattern& pattern, bool takes);
  std::optional<Outcome> failure_for(const Context& context, const Pattern& pattern) const;

  std::mutex mutex_;
  Posted posted_;
  std::uint64_t receives_so_far_ = 0;
  std::size_t posted_wildcards_ = 0;
  std::unordered_map<std::uint64_t, Mailbox> mailboxes_;
  std::unordered_map<Pattern, MessageQueue, Pattern::Hash> unexpected_;
  std::vector<int> broken_peers_;
};

}  // namespace hear::shim

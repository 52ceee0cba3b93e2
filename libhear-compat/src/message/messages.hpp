// Sealed messages between the ranks of a communicator. The shim matches them itself, as their tags
// are sealed too. Every function here is safe from any thread.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <optional>

#include "datatype/layout.hpp"
#include "message/message_format.hpp"
#include "runtime/context.hpp"
#include "runtime/requests.hpp"

namespace hear::shim {

// `peer` is a rank of the private communicator. A receive may have wildcards.
struct Address {
  int peer;
  int tag;
  Lane lane = Lane::program;
  StreamPair streams;
};

inline Lane lane_of(const Channel& channel) {
  return channel.tag == 0 ? Lane::direct : Lane::queued;
}

// A send or a receive, which lives until it has ended.
class Operation {
 public:
  // Runs under the messages' lock. With one, the operation goes on unattended; without, wait for
  // it.
  using Completion = std::function<void(const Outcome&)>;

  Operation(std::shared_ptr<Context> context, Completion completion);
  virtual ~Operation() = default;
  Operation(const Operation&) = delete;
  Operation& operator=(const Operation&) = delete;

  const Outcome& wait() const;

 protected:
  void finish();

  std::shared_ptr<Context> context_;
  Outcome outcome_;

 private:
  Completion completion_;
  std::atomic<bool> done_ = false;
};

using OperationPtr = std::shared_ptr<Operation>;

// A synchronous send ends only once it has been matched.
OperationPtr start_send(const std::shared_ptr<Context>& context, Address to, const Layout& data,
                        bool synchronous = false, Operation::Completion completion = nullptr);

// A message that fails authentication ends it with MPI_ERR_OTHER, and with zeros for data.
OperationPtr start_receive(const std::shared_ptr<Context>& context, Address from,
                           const Layout& data, Operation::Completion completion = nullptr);
// Does nothing once the receive has been matched.
void cancel_receive(const OperationPtr& receive);

// A message that has come, and that no receive has taken.
struct Letter {
  int peer;
  Arrival arrival;
};

// Looks once. With `taken`, no other receive or probe can match the message any more.
std::optional<Outcome> probe(const std::shared_ptr<Context>& context, Address from,
                             std::optional<Letter>* taken = nullptr);
OperationPtr start_receive(const std::shared_ptr<Context>& context, Letter letter,
                           const Layout& data, Operation::Completion completion = nullptr);

// One turn of a loop that waits for messages.
void await_messages();
// Returns once all that this rank has sent on the communicator has left.
void drain_sends(const std::shared_ptr<Context>& context);
// The same for all the session's communicators, freed ones included.
void drain_sends(const Session& session);

}  // namespace hear::shim

#include "message/messages.hpp"

#include <sched.h>

#include <utility>

#include "message/mailbox.hpp"

namespace hear::shim {

Operation::Operation(std::shared_ptr<Context> context, Completion completion)
    : context_(std::move(context)), completion_(std::move(completion)) {
  begin_operation(completion_ != nullptr);
}

void Operation::finish() {
  end_operation();
  if (completion_) std::exchange(completion_, nullptr)(outcome_);
  done_.store(true, std::memory_order_release);
}

const Outcome& Operation::wait() const {
  while (!done_.load(std::memory_order_acquire)) await_messages();
  return outcome_;
}

// Polling must leave a core that it shares to the helper threads.
void await_messages() {
  poll_messages();
  if (any_task_pending()) sched_yield();
}

std::optional<Outcome> probe(const std::shared_ptr<Context>& context, Address from,
                             std::optional<Letter>* taken) {
  context->private_comm();
  const auto look = [&] {
    const MessageLock lock;
    return Mailbox::of(*context).probe(from, taken);
  };
  if (const std::optional<Outcome> found = look()) return found;
  catch_up_on_messages();
  if (any_task_pending()) sched_yield();
  return look();
}

void drain_sends(const std::shared_ptr<Context>& context) {
  const auto busy = [&] {
    const MessageLock lock;
    return context->mailbox && context->mailbox->sends > 0;
  };
  while (busy()) await_messages();
}

void drain_sends(const Session& session) {
  const auto busy = [&] {
    const MessageLock lock;
    return session.sends > 0;
  };
  while (busy()) await_messages();
  catch_up_on_messages();
}

}  // namespace hear::shim

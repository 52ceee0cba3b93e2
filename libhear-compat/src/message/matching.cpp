// Receives and messages are released outside the lock, since that may free a datatype or a context.
#include "message/matching.hpp"

#include <algorithm>
#include <utility>

#include "message/transport.hpp"

namespace hear::shim {
namespace {

bool matches(const Pattern& wanted, const Head& head) {
  return (wanted.source == MPI_ANY_SOURCE || wanted.source == head.source) &&
         (wanted.tag == MPI_ANY_TAG || wanted.tag == head.tag);
}

}  // namespace

Message::Message(Link& link, const Record& arrived)
    : from(link), data(arrived.data.begin(), arrived.data.end()), record(arrived) {
  record.data = data;
}

void Receive::cancel() {
  context->transport->matching.cancel(*this);
}

Outcome outcome_of(const Context& context, const Head& head) {
  return {head.source - context.geometry.peers().first, head.tag, head.bytes};
}

void Matching::post(std::shared_ptr<Receive> receive) {
  std::unique_lock lock(mutex_);
  if (const std::shared_ptr<Message> message = find_message(receive->pattern, true)) {
    lock.unlock();
    return accept(std::move(receive), *message);
  }
  if (const std::optional<Outcome> failure = failure_for(*receive->context, receive->pattern)) {
    lock.unlock();
    return receive->finish(*failure);
  }
  receive->number_ = receives_so_far_++;
  if (receive->pattern.has_wildcard()) ++posted_wildcards_;
  ReceiveQueue& queue = posted_[receive->pattern];
  Receive* before = std::exchange(queue.last, receive.get());
  (before != nullptr ? before->next_ : queue.first) = std::move(receive);
}

void Matching::arrive(Link& from, const Record& record) {
  std::unique_lock lock(mutex_);
  std::shared_ptr<Receive> receive = take_receive(Pattern(record.head));
  if (!receive) return file(std::make_shared<Message>(from, record));
  lock.unlock();
  accept(std::move(receive), from, record);
}

void Matching::arrive_from_self(std::shared_ptr<Message> message) {
  std::unique_lock lock(mutex_);
  std::shared_ptr<Receive> receive = take_receive(Pattern(message->record.head));
  if (!receive) return file(std::move(message));
  lock.unlock();
  accept(std::move(receive), *message);
}

std::shared_ptr<Receive> Matching::take_receive(const Pattern& message) {
  auto earliest = posted_.find(message);
  for (int wildcards = 1; wildcards < 4 && posted_wildcards_ > 0; ++wildcards) {
    Pattern wider = message;
    if ((wildcards & 1) != 0) wider.source = MPI_ANY_SOURCE;
    if ((wildcards & 2) != 0) wider.tag = MPI_ANY_TAG;
    const auto queue = posted_.find(wider);
    if (queue == posted_.end()) continue;
    if (earliest == posted_.end() || queue->second.first->number_ < earliest->second.first->number_)
      earliest = queue;
  }
  return earliest != posted_.end() ? unlink(earliest, nullptr) : nullptr;
}

// Takes out the receive that follows `before`, or the first. An emptied queue is erased.
std::shared_ptr<Receive> Matching::unlink(Posted::iterator queue, Receive* before) {
  std::shared_ptr<Receive>& place = before != nullptr ? before->next_ : queue->second.first;
  std::shared_ptr<Receive> receive = std::move(place);
  place = std::move(receive->next_);
  if (!place) queue->second.last = before;
  if (!queue->second.first) posted_.erase(queue);
  if (receive->pattern.has_wildcard()) --posted_wildcards_;
  return receive;
}

void Matching::cancel(Receive& receive) {
  std::unique_lock lock(mutex_);
  const auto queue = posted_.find(receive.pattern);
  if (queue == posted_.end()) return;
  Receive* before = nullptr;
  for (Receive* each = queue->second.first.get(); each != &receive; each = each->next_.get()) {
    if (each == nullptr) return;
    before = each;
  }
  const std::shared_ptr<Receive> withdrawn = unlink(queue, before);
  lock.unlock();
  withdrawn->finish({.cancelled = true});
}

std::vector<std::shared_ptr<Receive>> Matching::take_receives_if(const auto& is_wanted) {
  std::vector<std::shared_ptr<Receive>> taken;
  for (auto next = posted_.begin(); next != posted_.end();) {
    const auto queue = next++;
    if (!is_wanted(*queue->second.first)) continue;
    const Receive* last = queue->second.last;
    while (taken.emplace_back(unlink(queue, nullptr)).get() != last) {
    }
  }
  return taken;
}

void Matching::cancel_all() {
  std::unique_lock lock(mutex_);
  const auto cancelled = take_receives_if([](const Receive&) { return true; });
  lock.unlock();
  for (const std::shared_ptr<Receive>& receive : cancelled) receive->finish({.cancelled = true});
}

void Matching::fail_receives_from(const Link& broken) {
  std::unique_lock lock(mutex_);
  broken_peers_.push_back(broken.peer);
  const auto failed = take_receives_if([&](const Receive& receive) {
    return failure_for(*receive.context, receive.pattern).has_value();
  });
  lock.unlock();  // only this thread changes the broken peers
  for (const std::shared_ptr<Receive>& receive : failed)
    receive->finish(*failure_for(*receive->context, receive->pattern));
}

std::optional<Outcome> Matching::failure_for(const Context& context, const Pattern& pattern) const {
  if (broken_peers_.empty()) return std::nullopt;
  const Group peers = context.geometry.peers();
  const Group senders = pattern.source == MPI_ANY_SOURCE ? peers : Group{pattern.source, 1};
  for (int member = senders.first; member < senders.first + senders.size; ++member) {
    if (std::ranges::count(broken_peers_, (*context.transport_ranks)[member]) > 0)
      return Outcome{.source = member - peers.first, .error = MPI_ERR_OTHER};
  }
  return std::nullopt;
}

void Matching::file(std::shared_ptr<Message> message) {
  const Pattern pattern(message->record.head);
  Mailbox& mailbox = mailboxes_[pattern.mailbox];
  const auto filed = mailbox.insert(mailbox.end(), {std::move(message)});
  const auto [queue, is_new] = unexpected_.try_emplace(pattern, filed, filed);
  if (!is_new) std::exchange(queue->second.last, filed)->next_alike = filed;
}

// The earliest message that fits a wildcard is also the first in the queue of its own pattern.
std::shared_ptr<Message> Matching::find_message(const Pattern& pattern, bool takes) {
  const auto mailbox = mailboxes_.find(pattern.mailbox);
  if (mailbox == mailboxes_.end()) return nullptr;
  Pattern exact = pattern;
  if (pattern.has_wildcard()) {
    const auto earliest = std::ranges::find_if(mailbox->second, [&](const Filed& filed) {
      return matches(pattern, filed.message->record.head);
    });
    if (earliest == mailbox->second.end()) return nullptr;
    exact = Pattern(earliest->message->record.head);
  }
  const auto queue = unexpected_.find(exact);
  if (queue == unexpected_.end()) return nullptr;
  const auto filed = queue->second.first;
  if (!takes) return filed->message;

  std::shared_ptr<Message> message = std::move(filed->message);
  if (filed == queue->second.last) {
    unexpected_.erase(queue);
  } else {
    queue->second.first = filed->next_alike;
  }
  mailbox->second.erase(filed);
  if (mailbox->second.empty()) mailboxes_.erase(mailbox);
  return message;
}

std::optional<Outcome> Matching::probe(const Context& context, Pattern pattern,
                                       std::shared_ptr<Message>* taken) {
  const std::lock_guard lock(mutex_);
  const std::shared_ptr<Message> message = find_message(pattern, taken != nullptr);
  if (!message) return failure_for(context, pattern);
  if (taken != nullptr) *taken = message;
  return outcome_of(context, message->record.head);
}

void Matching::drop_messages(std::uint64_t mailbox) {
  decltype(mailboxes_)::node_type dropped;
  const std::lock_guard lock(mutex_);
  dropped = mailboxes_.extract(mailbox);
  if (!dropped) return;
  for (const Filed& filed : dropped.mapped())
    unexpected_.erase(Pattern(filed.message->record.head));
}

}  // namespace hear::shim

#include "runtime/call_order.hpp"

#include <utility>

namespace hear::shim {

CallOrder::Ticket::Ticket(CallOrder& order, bool has_calls_to_make)
    : order_(&order), has_calls_to_make_(has_calls_to_make) {
  const std::lock_guard lock(order.mutex_);
  order.tickets_.push_back(this);
  ++order.tickets_held_;
  if (has_calls_to_make) ++order.tickets_with_calls_;
  if (order.tickets_.size() == 1) is_first.set();
}

void CallOrder::Ticket::release() {
  CallOrder* order = std::exchange(order_, nullptr);
  if (order == nullptr) return;
  const std::lock_guard lock(order->mutex_);
  order->tickets_.pop_front();
  if (has_calls_to_make_) --order->tickets_with_calls_;
  --order->tickets_held_;
  if (!order->tickets_.empty()) order->tickets_.front()->is_first.set();
}

}  // namespace hear::shim

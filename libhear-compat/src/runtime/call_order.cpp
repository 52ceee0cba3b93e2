#include "runtime/call_order.hpp"

#include <utility>

namespace hear::shim {

CallOrder::Turn::Turn(CallOrder& order, bool has_calls_to_make)
    : order_(&order), has_calls_to_make_(has_calls_to_make) {
  const std::lock_guard lock(order.mutex_);
  order.turns_.push_back(this);
  ++order.turns_taken_;
  if (has_calls_to_make) ++order.turns_with_calls_;
  if (order.turns_.size() == 1) begun.set();
}

void CallOrder::Turn::end() {
  CallOrder* order = std::exchange(order_, nullptr);
  if (order == nullptr) return;
  const std::lock_guard lock(order->mutex_);
  order->turns_.pop_front();
  if (has_calls_to_make_) --order->turns_with_calls_;
  --order->turns_taken_;
  if (!order->turns_.empty()) order->turns_.front()->begun.set();
}

}  // namespace hear::shim

#include "message/budget.hpp"

namespace hear::shim {

Budget::Share::~Share() {
  const std::lock_guard lock(budget_.mutex_);
  if (place_) budget_.waiting_.erase(*place_);
  if (is_taken_) budget_.taken_bytes_ -= bytes_;
  while (!budget_.waiting_.empty() && budget_.taken_bytes_ < kBytes) {
    Share& next = *budget_.waiting_.front();
    budget_.waiting_.pop_front();
    budget_.taken_bytes_ += next.bytes_;
    next.is_taken_ = true;
    next.place_.reset();
    next.granted_->set();
  }
}

bool Budget::Share::take_if_room() {
  is_taken_ = budget_.waiting_.empty() && budget_.taken_bytes_ < kBytes;
  if (is_taken_) budget_.taken_bytes_ += bytes_;
  return is_taken_;
}

bool Budget::Share::try_to_take() {
  const std::lock_guard lock(budget_.mutex_);
  return take_if_room();
}

void Budget::Share::take(Event& granted) {
  const std::lock_guard lock(budget_.mutex_);
  if (take_if_room()) return granted.set();
  granted_ = &granted;
  place_ = budget_.waiting_.insert(budget_.waiting_.end(), this);
}

bool Budget::Share::withdraw() {
  const std::lock_guard lock(budget_.mutex_);
  if (place_) budget_.waiting_.erase(*place_);
  place_.reset();
  return !is_taken_;
}

}  // namespace hear::shim

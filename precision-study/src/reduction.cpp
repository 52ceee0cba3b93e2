#include "hear/precision/reduction.hpp"

#include <utility>

#include "hear/call.hpp"

namespace hear::precision {
namespace {

// Combines wire forms as they arrive. A chain keeps one partial result, and a tree keeps one for
// each level.
class Combiner {
 public:
  Combiner(const Round& round, std::size_t elements, Shape shape)
      : round_(&round), elements_(elements), shape_(shape) {}

  void add(const Bytes& wire) {
    partials_.push_back(wire);
    ++added_;
    if (shape_ == Shape::chain) return merge_all();
    // Each trailing zero bit of the count is a subtree that has just become complete.
    for (std::uint64_t count = added_; count % 2 == 0; count /= 2) merge_last();
  }

  const Bytes& total() {
    merge_all();
    return partials_.front();
  }

 private:
  void merge_last() {
    round_->combine(partials_[partials_.size() - 2].data(), partials_.back().data(), elements_);
    partials_.pop_back();
  }
  void merge_all() {
    while (partials_.size() > 1) merge_last();
  }

  const Round* round_;
  std::size_t elements_;
  Shape shape_;
  std::uint64_t added_ = 0;
  std::vector<Bytes> partials_;
};

// A rank's communicator is made anew for each use, so it always starts call 0 and has the same
// pads. Reusing pads is safe only because a study protects no real data.
struct Member {
  Member(const Secret& secret, std::uint32_t rank, const Scheme& scheme)
      : communicator(secret, rank, scheme.request().ranks), call(communicator, scheme) {}
  Communicator communicator;
  Call call;
};

std::vector<Bytes> run_round(const Scheme& scheme, const Inputs& inputs, const Secret& secret,
                             std::size_t index, const std::byte* carry,
                             std::span<const Shape> shapes) {
  const Round& round = scheme.plan().rounds[index];
  const Slice slice{index, 0, inputs.trials};
  std::vector<Combiner> combiners;
  for (const Shape shape : shapes) combiners.emplace_back(round, inputs.trials, shape);

  Bytes wire(round.bytes(inputs.trials));
  const auto send = round.sealed ? &Call::contribute : &Call::encrypt;
  inputs.for_each_rank([&](std::uint32_t rank, const std::byte* values) {
    Member sender(secret, rank, scheme);
    (sender.call.*send)(slice, values, carry, wire.data());
    for (Combiner& combiner : combiners) combiner.add(wire);
  });

  Member receiver(secret, 0, scheme);
  const auto receive = round.sealed ? &Call::conclude : &Call::decrypt;
  std::vector<Bytes> results;
  for (Combiner& combiner : combiners) {
    Bytes& result = results.emplace_back(round.result_size(inputs.trials));
    (receiver.call.*receive)(slice, receiver.call.everyone(), combiner.total().data(), carry,
                             result.data());
  }
  return results;
}

}  // namespace

std::vector<Bytes> reduce(const Scheme& scheme, const Inputs& inputs,
                          std::span<const Shape> shapes) {
  const Secret secret = Secret::from_seed(inputs.seed).derive("precision", inputs.first_trial);
  const std::size_t last = scheme.plan().rounds.size() - 1;
  // What ranks agree on in an earlier round is the same in any order, so one shape serves.
  constexpr std::array kAnyShape{Shape::chain};
  Bytes carry;
  for (std::size_t index = 0;; ++index) {
    const std::byte* agreed = index == 0 ? nullptr : carry.data();
    if (index == last) return run_round(scheme, inputs, secret, index, agreed, shapes);
    carry = std::move(run_round(scheme, inputs, secret, index, agreed, kAnyShape).front());
  }
}

}  // namespace hear::precision

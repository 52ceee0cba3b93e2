// A plan as the network sees it: a sealed round is an opaque message, and has no planes.
#pragma once

#include <memory>
#include <vector>

#include "hear/api/buffers.hpp"
#include "hear/scheme.hpp"

namespace hear::api {

struct PlaneLayout {
  LaneOp lane_op;
  int lane_bits;
  std::size_t lanes;
  std::size_t offset;
  std::size_t bytes;
};

// Copies share one scheme.
class PublicPlan {
 public:
  // Refuses a scheme that does not encrypt.
  explicit PublicPlan(const Request& request);

  const Scheme& scheme() const { return *scheme_; }
  const Request& request() const { return scheme_->request(); }
  const Plan& plan() const { return scheme_->plan(); }
  std::size_t rounds() const { return plan().rounds.size(); }

  // Refuses a slice outside the plan.
  const Round& round_of(Slice slice) const;
  // The size and planes of one rank's ciphertext of `count` elements.
  std::size_t wire_bytes(std::size_t round, std::size_t count) const;
  std::vector<PlaneLayout> planes(std::size_t round, std::size_t count) const;

  void combine(std::size_t round, std::size_t count, Out total, In operand) const;
  // Adds floats pairwise. `total` may overlap the operands.
  void combine_all(std::size_t round, std::size_t count, std::span<const In> operands,
                   Out total) const;

 private:
  const Round& unsealed_round(std::size_t round, std::size_t count) const;

  std::shared_ptr<const Scheme> scheme_;
};

}  // namespace hear::api

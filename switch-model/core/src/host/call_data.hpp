// One member's plaintext in one call: its input, the values that pass from stage to stage, and the
// check of its result. This class deals with neither time nor keys.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <tuple>

#include "check/file.hpp"
#include "hear/sim/host/host_node.hpp"

namespace hear::sim {

class CallData {
 public:
  CallData(const Job& job, const CallPlan& plan, const Operation& operation);

  // Positions count the elements of one slice.
  void read(std::uint32_t stage, std::uint32_t slice, Range positions, std::byte* values) const;
  void write(std::uint32_t stage, std::uint32_t slice, Range positions, const std::byte* values);
  // Frees the values that the stages passed to each other for a finished slice.
  void forget(std::uint32_t slice);
  // Throws unless every checked element has arrived, so that a missing one cannot pass as correct.
  void require_complete() const;

  const Verdict& verdict() const { return verdict_; }
  // A hash of the results and their indices, which does not depend on the ranges that they came in.
  std::uint64_t digest() const { return digest_; }

 private:
  // Identifies values between two stages: their slice, the stage that wrote them, and the end of
  // their positions.
  using Piece = std::tuple<std::uint32_t, std::uint32_t, std::uint64_t>;

  std::size_t width() const { return plan_.main_phase().protection->value_bytes(); }
  void read_input(std::uint32_t member, std::uint32_t slice, Range positions,
                  std::byte* values) const;
  void accept(std::uint32_t slice, std::uint64_t position, Range elements, const std::byte* result);
  void check_own_share(std::uint32_t slice, Range positions, std::uint64_t first_element,
                       const std::byte* result);

  const CallPlan& plan_;
  const Operation& operation_;
  std::unique_ptr<std::map<Piece, Bytes>> between_stages_;  // null if the call is flat
  std::unique_ptr<File> output_;
  Verdict verdict_;
  std::uint64_t digest_ = 0;
  std::uint64_t accepted_ = 0;  // elements
};

}  // namespace hear::sim

// One member's keys in one phase, and its encryption and decryption. This class does not deal with
// time.
#pragma once

#include <cstdint>
#include <span>

#include "hear/call.hpp"
#include "host/call_data.hpp"

namespace hear::sim {

class PhaseData {
 public:
  struct Place {
    std::uint32_t sequence;  // the call's number on its communicator
    std::uint32_t stage;
    std::uint32_t slice;
    CallPlan::Role role;
  };

  PhaseData(const Secret& job_secret, const CallPlan& call, const Place& place,
            CallData& plaintext);

  // The elements are whole granules that the round carries. In a sealed round, `wire` is plaintext.
  // Each round is decrypted in the order of its elements.
  void encrypt(std::size_t round, Range elements, std::byte* wire);
  void decrypt(std::size_t round, Range elements, const std::byte* wire);
  // For elements that the member multicasts: its own values are its result.
  void keep_own(Range elements);

  // Identifies a sealed message. `receiver` may be kEveryRank. `hop` tells apart several messages
  // with the same elements.
  struct Label {
    std::size_t round;
    Range elements;
    std::uint32_t sender;
    std::uint32_t receiver;
    std::uint32_t hop;
  };
  Bytes seal(const Label& label, std::span<const std::byte> lanes);
  Bytes open(const Label& label, std::span<const std::byte> message);

 private:
  const PhasePlan& plan() const { return *place_.role.phase; }
  // Calls visit(positions in the slice, bytes of values before them) for each run of the elements.
  void for_each_run(Range elements, auto visit) const;
  void read(Range elements, std::byte* values) const;
  void write(Range elements, const std::byte* values);
  Envelope envelope_of(const Label& label) const;
  [[noreturn]] void blame_rank(const Error& error) const;
  std::uint64_t carry_offset(std::uint64_t element) const;
  void drop_carry(std::uint64_t end);
  const std::byte* carry_into(std::size_t round, Range elements) const;

  Place place_;
  CallData& plaintext_;
  Communicator communicator_;
  Call call_;
  // The first round's results that the second round still needs.
  Bytes carry_;
  std::uint64_t dropped_carry_bytes_ = 0;
};

}  // namespace hear::sim

// One member's real bytes in one allreduce: its keys, its encryption and decryption, and the check
// of its result. It knows nothing of time.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "check/checker.hpp"
#include "check/file.hpp"
#include "hear/call.hpp"
#include "hear/sim/run/model.hpp"

namespace hear::sim {

class RankData {
 public:
  RankData(const Model& model, const CallPlan& plan, std::uint32_t turn, std::uint32_t member);

  // The elements are whole granules that the round carries. In a sealed round, `wire` is plaintext.
  // Each round is decrypted in the order of its elements.
  void encrypt(std::size_t round, Range elements, std::byte* wire);
  void decrypt(std::size_t round, Range elements, const std::byte* wire);

  Sealer& sealer() { return communicator_.sealer(); }
  Envelope envelope(std::size_t round, Range elements, std::uint32_t sender, std::uint32_t receiver,
                    std::uint32_t step) const {
    return call_.envelope({round, elements.begin, elements.size()}, sender, receiver, step);
  }

  const Verdict& verdict() const { return verdict_; }
  // Of the decrypted values and their places, whatever ranges they came in.
  std::uint64_t digest() const { return digest_; }

 private:
  // A round's results that the next has yet to finish with. Both go through the vector in order.
  struct Carry {
    Bytes bytes;
    std::uint64_t dropped_bytes = 0;
  };

  bool is_sealed(std::size_t round) const { return plan_.rounds[round].round.sealed; }
  [[noreturn]] void blame_rank(const Error& error) const;
  std::uint64_t carry_offset(std::size_t round, std::uint64_t element) const;
  void drop_carry(std::size_t round, std::uint64_t end);
  std::byte* result_of(std::size_t round, Range elements);
  const std::byte* carry_into(std::size_t round, Range elements);
  void read_values(Range elements, std::byte* values) const;
  void accept(Range elements, const std::byte* result);

  const CallPlan& plan_;
  const Reduction& reduction_;
  ErrorBound bound_;
  const DtypeInfo& type_;
  Communicator communicator_;
  Call call_;
  std::vector<Carry> carries_;
  std::optional<File> output_;
  Verdict verdict_;
  std::uint64_t digest_ = 0;
};

}  // namespace hear::sim

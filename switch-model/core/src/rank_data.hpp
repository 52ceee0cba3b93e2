// One rank's real bytes: its keys, its encryption and decryption, and the check of its result.
// It knows nothing of time.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "checker.hpp"
#include "file.hpp"
#include "hear/call.hpp"
#include "hear/sim/model.hpp"

namespace hear::sim {

class RankData {
 public:
  RankData(const Model& model, std::uint32_t rank);

  // The elements are whole granules that the round carries.
  void encrypt(std::size_t round, Range elements, std::byte* wire);
  void decrypt(std::size_t round, Range elements, const std::byte* wire);

  const Verdict& verdict() const { return verdict_; }
  // Of the decrypted values and their places, whatever ranges they came in.
  std::uint64_t digest() const { return digest_; }

 private:
  std::byte* result_of(std::size_t round, Range elements);
  const std::byte* carry_into(std::size_t round, Range elements);
  void accept(Range elements, const std::byte* result);

  const Model& model_;
  const DtypeInfo& type_;
  Communicator communicator_;
  Call call_;
  std::vector<Bytes> carries_;
  std::optional<File> output_;
  Verdict verdict_;
  std::uint64_t digest_ = 0;
};

}  // namespace hear::sim

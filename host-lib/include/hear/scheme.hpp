// A scheme turns (dtype, op, ranks) into a plan of rounds, and converts values to and from each
// round's lanes. Callers go through `Call`, which checks ranges and owns the pads.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "hear/hfp/sum_coding.hpp"
#include "hear/pads.hpp"
#include "hear/plane.hpp"
#include "hear/types.hpp"

namespace hear {

// How the mantissa of HFP noise is drawn. Log-uniform noise leaks less and costs more.
enum class Noise { uniform, log_uniform };
inline constexpr std::array<std::string_view, 2> kNoiseNames{"uniform", "log-uniform"};

// `auto` sums up to this many floats with `exact`, and more with `aligned`.
inline constexpr std::size_t kAutoExactCount = 16;

inline constexpr std::size_t kMaxScaleBlock = std::size_t{1} << 20;

// Every rank must ask for the same. `scheme_table.hpp` says which scheme takes which parameter.
struct Request {
  std::string scheme = "auto";
  Dtype dtype = Dtype::int32;
  Op op = Op::sum;
  std::uint32_t ranks = 1;
  std::size_t count = 0;  // elements per rank

  int gamma = 0;               // bits by which a lane is wider than its value
  std::optional<int> delta;    // 2 for sums and 0 for products
  hfp::InputRange range;       // of the HFP sum
  std::optional<Noise> noise;  // uniform for the HFP sum, log-uniform for products and `hfp-log`

  std::optional<int> scale_bits;           // `fixed` rounds to multiples of 2^-scale_bits
  std::size_t exponent_block = 1;          // `aligned` shares one exponent among this many elements
  std::optional<std::size_t> scale_block;  // `scaled` shares one quantum among this many elements

  bool verify = false;  // add tags, and check them before decrypting
  bool prefix = false;  // results over some of the ranks will be decrypted, as in a scan
};

struct Plan {
  std::string scheme;
  std::vector<Round> rounds;
  std::string leak = "nothing";  // what the network learns, beyond sizes, types and timing
  std::vector<std::string> notes;
  bool encrypted = true;
  hfp::InputRange input_range;  // of the nonzero floats that a sum admits
  std::size_t scale_block = 0;  // the elements that share a quantum under `scaled`
};

// How far a float result may be from the true one, before its last rounding: `relative` times the
// sum of the magnitudes (or the product's magnitude), plus `absolute`.
struct ErrorBound {
  double relative = 0;
  double absolute = 0;
  double per_input = 0;            // each input may first move by this much
  std::size_t shared_scale = 1;    // `relative` refers to the largest in a block of this many reals
  bool non_finite_is_nan = false;  // an infinite input gives NaN
  bool partial_results_bounded = false;  // partial results are limited to the type's range
  // `relative` refers instead to the sum, over the ranks, of each one's largest in the block.
  bool scale_sums_maxima = false;
  bool non_finite_spoils_block = false;  // one infinity or NaN makes its whole block NaN
};

// Elements `offset` to `offset + count` of one round.
struct Slice {
  std::size_t round;
  std::size_t offset;
  std::size_t count;
};

// Immutable, so threads and calls can share one. Every buffer starts at the slice's first element.
// `carry` is the previous round's result, and null in the first.
class Scheme {
 public:
  Scheme(Request request, Plan plan) : request_(std::move(request)), plan_(std::move(plan)) {}
  virtual ~Scheme() = default;
  Scheme(const Scheme&) = delete;
  Scheme& operator=(const Scheme&) = delete;

  const Request& request() const { return request_; }
  const Plan& plan() const { return plan_; }
  void add_note(std::string note) { plan_.notes.push_back(std::move(note)); }

  // Throws Failure::value, naming the element, if the scheme cannot hold one of the values.
  virtual void admit(const Slice& /*slice*/, const std::byte* /*values*/,
                     const std::byte* /*carry*/) const {}
  virtual void encrypt(const Pads& pads, const Slice& slice, const std::byte* values,
                       const std::byte* carry, std::byte* wire) const = 0;
  virtual void decrypt(const Pads& pads, const Slice& slice, Contributors contributors,
                       const std::byte* wire, const std::byte* carry, std::byte* result) const = 0;

  // Under `scaled`, a number for each of the slice's blocks that grows with the largest magnitude
  // there. If one is larger in the last round than in the first, sums can overflow undetected.
  virtual std::vector<std::uint64_t> bounds(const Slice& /*slice*/,
                                            const std::byte* /*values*/) const {
    return {};
  }

  // For a reduction in which no value passes through more than `depth` operations.
  virtual ErrorBound error_bound(std::size_t /*depth*/) const { return {}; }

 private:
  Request request_;
  Plan plan_;
};

std::vector<std::string_view> scheme_names();

// Refuses a request that the scheme cannot serve, naming the parameter and the remedy.
std::shared_ptr<const Scheme> make_scheme(const Request& request);

}  // namespace hear

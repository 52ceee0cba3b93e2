// The true result of each trial: exact for sums, and to 1,024 bits for products.
#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "hear/precision/inputs.hpp"

namespace hear::precision {

// The error |result - truth|, relative to two scales and as an absolute value. It is infinite if
// only one of result and truth is finite. It is NaN where it is undefined: if neither is finite,
// or, for `of_result`, if the truth is zero.
struct Deviation {
  double of_result;      // over |truth|
  double of_magnitudes;  // over the sum of the inputs' magnitudes, or a product's |truth|
  double absolute;
};

class Judge {
 public:
  explicit Judge(const Inputs& inputs);
  ~Judge();
  Judge(const Judge&) = delete;
  Judge& operator=(const Judge&) = delete;

  // `results` holds one value of the inputs' type for each trial.
  std::vector<Deviation> deviations(const std::byte* results) const;

  // |truth| for each trial. A finite one beyond the range of doubles is the largest double.
  std::vector<double> true_magnitudes() const;

 private:
  struct Truth;

  hfp::Ieee type_;
  std::vector<std::unique_ptr<Truth>> truths_;
};

}  // namespace hear::precision

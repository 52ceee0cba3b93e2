#include "hear/sim/check/checker.hpp"

#include <algorithm>
#include <cmath>
#include <complex>
#include <limits>
#include <numeric>
#include <vector>

#include "hear/hfp/fpu.hpp"

namespace hear::sim {
namespace {

// Calls visit(values) with each rank's values in turn.
void for_each_rank(const Reduction& reduction, Range elements, auto visit) {
  std::vector<std::byte> values(elements.size() * info(reduction.dtype).bytes);
  for (std::uint32_t rank = 0; rank < reduction.ranks; ++rank) {
    reduction.read(rank, elements, values.data());
    visit(values.data());
  }
}

template <typename T>
void check_integers(const Reduction& reduction, Range elements, const std::byte* result,
                    Verdict& verdict) {
  const bool is_signed = info(reduction.dtype).kind == Kind::signed_integer;
  // Flipping the top bit puts signed values in unsigned order.
  const std::uint64_t flip = is_signed ? std::uint64_t{1} << (8 * sizeof(T) - 1) : 0;
  std::vector<std::uint64_t> totals;
  for_each_rank(reduction, elements, [&](const std::byte* values) {
    const auto fold = [&](auto operation) {
      const bool first = totals.empty();
      totals.resize(elements.size());
      for (std::size_t i = 0; i < totals.size(); ++i) {
        std::uint64_t value = hfp::load<T>(values, i);
        if (is_logical(reduction.op)) value = value != 0;
        totals[i] = first ? value : operation(totals[i], value);
      }
    };
    switch (reduction.op) {
      case Op::sum: return fold(std::plus{});
      case Op::prod: return fold(std::multiplies{});
      case Op::bxor:
      case Op::lxor: return fold(std::bit_xor{});
      case Op::band:
      case Op::land: return fold(std::bit_and{});
      case Op::bor:
      case Op::lor: return fold(std::bit_or{});
      case Op::min:
        return fold([=](auto a, auto b) { return std::min(a ^ flip, b ^ flip) ^ flip; });
      case Op::max:
        return fold([=](auto a, auto b) { return std::max(a ^ flip, b ^ flip) ^ flip; });
    }
  });
  for (std::size_t i = 0; i < totals.size(); ++i) {
    verdict.wrong += hfp::load<T>(result, i) != static_cast<T>(totals[i]);
  }
}

// The true value is `high + low`; errors are relative to `scale`.
struct Reference {
  long double high = 0;
  long double low = 0;
  long double scale = 0;
  long double moved = 0;         // how far the bound's `per_input` can move the value
  bool may_leave_range = false;  // some partial result may overflow or underflow the type
};

// A block of real values that share one scale in the scheme.
struct Block {
  long double scale = 0;  // what the error bound is relative to
  bool has_non_finite = false;
  bool may_leave_range = false;
};

template <typename Wide>
void widen(hfp::Ieee type, const std::byte* values, std::vector<Wide>& out) {
  const auto fill = [&](auto value_at) {
    for (std::size_t i = 0; i < out.size(); ++i) out[i] = value_at(i);
  };
  if (type == hfp::kFloat32) return fill([=](auto i) { return hfp::load<float>(values, i); });
  if (type == hfp::kFloat64) return fill([=](auto i) { return hfp::load<double>(values, i); });
  fill([=](auto i) { return hfp::to_double(type, hfp::load_ieee(type, values, i)); });
}

class FloatJudge {
 public:
  FloatJudge(const Reduction& reduction, const ErrorBound& bound, Range elements)
      : reduction_(reduction),
        elements_(elements),
        type_(info(reduction.dtype)),
        bound_(bound),
        largest_(hfp::to_double(type_.ieee, type_.ieee.infinity() - 1)),
        references_(elements.size() * type_.parts()),
        blocks_(ceil_div(references_.size(), bound.shared_scale)) {
    if (reduction.op == Op::prod) {
      multiply();
    } else if (reduction.op != Op::sum) {
      compare();
    } else if (type_.ieee == hfp::kFloat64) {
      add<long double>();
    } else {
      add<double>();
    }
    summarise_blocks();
  }

  // `judged` lies within the elements, and `result` holds just those.
  void judge(Range judged, const std::byte* result, Verdict& verdict) const {
    const std::size_t skipped = (judged.begin - elements_.begin) * type_.parts();
    std::vector<long double> got(judged.size() * type_.parts());
    widen(type_.ieee, result, got);
    for (std::size_t i = 0; i < got.size(); i += type_.parts()) {
      bool right = true;
      for (std::size_t part = i; part < i + type_.parts(); ++part) {
        right &=
            accepts(references_[skipped + part], blocks_[(skipped + part) / bound_.shared_scale],
                    got[part], verdict.max_error);
      }
      verdict.wrong += !right;
    }
  }

 private:
  // Compensated: `low` collects what each addition to `high` rounds away.
  template <typename Wide>
  void add() {
    const std::size_t count = references_.size();
    std::vector<Wide> terms(count);
    std::vector<Wide> high(count);
    std::vector<Wide> low(count);
    std::vector<Wide> scale(count);
    for_each_rank(reduction_, elements_, [&](const std::byte* values) {
      widen(type_.ieee, values, terms);
      for (std::size_t i = 0; i < count; ++i) {
        const Wide total = high[i] + terms[i];
        const Wide taken = total - high[i];
        low[i] += (high[i] - (total - taken)) + (terms[i] - taken);
        high[i] = total;
        scale[i] += std::abs(terms[i]);
      }
      if (bound_.scale_sums_maxima) add_maxima(terms);
    });
    for (std::size_t i = 0; i < count; ++i) {
      references_[i] = {high[i], low[i], scale[i], bound_.per_input * reduction_.ranks,
                        scale[i] * (1 + bound_.relative) > largest_};
    }
  }

  template <typename Wide>
  void add_maxima(const std::vector<Wide>& terms) {
    for (std::size_t block = 0; block < blocks_.size(); ++block) {
      const std::size_t end = std::min((block + 1) * bound_.shared_scale, terms.size());
      Wide largest = 0;
      for (std::size_t i = block * bound_.shared_scale; i < end; ++i) {
        largest = std::max(largest, std::abs(terms[i]));
      }
      blocks_[block].scale += largest;
    }
  }

  void multiply() {
    const std::size_t parts = type_.parts();
    std::vector<long double> terms(references_.size());
    struct Running {
      std::complex<long double> product = 1;
      long double widened = 1;
      long double growth = 1;
      long double decay = 1;
    };
    std::vector<Running> totals(elements_.size());
    for_each_rank(reduction_, elements_, [&](const std::byte* values) {
      widen(type_.ieee, values, terms);
      for (std::size_t i = 0; i < totals.size(); ++i) {
        Running& total = totals[i];
        long double magnitude = std::abs(terms[parts * i]);
        if (parts == 1) {
          total.product.real(total.product.real() * terms[i]);
        } else {
          total.product *= std::complex(terms[2 * i], terms[2 * i + 1]);
          magnitude = std::hypot(magnitude, terms[2 * i + 1]);
        }
        total.widened *= magnitude + bound_.per_input;
        if (magnitude != 0) (magnitude > 1 ? total.growth : total.decay) *= magnitude;
      }
    });
    for (std::size_t i = 0; i < references_.size(); ++i) {
      const Running& total = totals[i / parts];
      references_[i] = {i % parts == 0 ? total.product.real() : total.product.imag(), 0,
                        std::abs(total.product),
                        bound_.per_input > 0 ? total.widened - std::abs(total.product) : 0,
                        total.growth * (1 + bound_.relative) > largest_ ||
                            total.decay < std::ldexp(1.0L, type_.ieee.min_exponent() + 1)};
    }
  }

  void compare() {
    const bool want_lower = reduction_.op == Op::min;
    std::vector<double> terms(references_.size());
    for (Reference& reference : references_) reference.high = want_lower ? HUGE_VALL : -HUGE_VALL;
    for_each_rank(reduction_, elements_, [&](const std::byte* values) {
      widen(type_.ieee, values, terms);
      for (std::size_t i = 0; i < terms.size(); ++i) {
        long double& best = references_[i].high;
        if (std::isnan(terms[i]) || (want_lower ? terms[i] < best : terms[i] > best))
          best = terms[i];
        references_[i].scale = std::abs(best);
      }
    });
  }

  // Gives each block the largest scale of its values. If the block already holds the sum of the
  // ranks' maxima, that sum is at least as large, and is kept.
  void summarise_blocks() {
    for (std::size_t i = 0; i < references_.size(); ++i) {
      const Reference& reference = references_[i];
      Block& block = blocks_[i / bound_.shared_scale];
      block.scale = std::isnan(reference.scale) ? INFINITY : std::max(block.scale, reference.scale);
      block.has_non_finite |= !std::isfinite(reference.high);
      block.may_leave_range |= reference.may_leave_range;
    }
  }

  bool accepts(const Reference& reference, const Block& block, long double got,
               double& max_error) const {
    if (bound_.non_finite_spoils_block) {
      if (block.has_non_finite) return std::isnan(got);
      // A host's own total may have overflowed.
      if (bound_.partial_results_bounded && block.may_leave_range && std::isnan(got)) return true;
    }
    const bool excused = bound_.partial_results_bounded && reference.may_leave_range &&
                         (reduction_.op == Op::prod || !std::isfinite(got));
    if (!std::isfinite(reference.high)) {
      const bool expect_nan = std::isnan(reference.high) || bound_.non_finite_is_nan;
      return (expect_nan ? std::isnan(got) : got == reference.high) ||
             (excused && !std::isfinite(got));
    }
    const long double value = reference.high + reference.low;
    // The second term covers the reference's own rounding.
    const long double slack =
        (bound_.relative + 0x1p-90L) * block.scale + bound_.absolute + reference.moved;
    if (!std::isfinite(got)) {
      return excused || (std::isinf(got) && (got > 0 ? value : -value) + slack > largest_);
    }
    const long double error = std::abs((got - reference.high) - reference.low);
    if (reference.scale > 0) {
      const long double cap = std::numeric_limits<double>::max();
      max_error = std::max(max_error, static_cast<double>(std::min(error / reference.scale, cap)));
    }
    const long double last_rounding =
        std::max(std::ldexp(std::abs(value) + slack, -type_.ieee.fraction_bits - 1),
                 std::ldexp(1.0L, type_.ieee.quantum_exponent() - 1));
    return excused || error <= slack + last_rounding;
  }

  const Reduction& reduction_;
  Range elements_;
  const DtypeInfo& type_;
  ErrorBound bound_;
  long double largest_;
  std::vector<Reference> references_;
  std::vector<Block> blocks_;
};

}  // namespace

void check(const Reduction& reduction, const ErrorBound& bound, Range vector, Range elements,
           const std::byte* result, Verdict& verdict) {
  const DtypeInfo& type = info(reduction.dtype);
  verdict.elements += elements.size();
  if (!type.is_float()) {
    return with_unsigned(type.bytes, [&]<typename T>(T) {
      check_integers<T>(reduction, elements, result, verdict);
    });
  }
  const std::uint64_t block = std::lcm(bound.shared_scale, type.parts()) / type.parts();
  const Range blocks{
      elements.begin - (elements.begin - vector.begin) % block,
      std::min(vector.begin + round_up(elements.end - vector.begin, block), vector.end)};
  FloatJudge(reduction, bound, blocks).judge(elements, result, verdict);
}

}  // namespace hear::sim

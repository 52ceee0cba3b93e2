// A rank's steps with their repeats folded, and the scenario file that they make. It knows no MPI.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace hear::shim {

// In the terms of a workload.
struct Step {
  std::string_view kind;
  std::uint64_t amount = 0;  // elements of an allreduce, and otherwise bytes
  int group = -1;            // from Trace::group; negative for all ranks
  int offset = 0;
  std::string_view dtype = "";
  std::string_view op = "";
  bool on_hosts = false;
  bool overlap = false;

  bool operator==(const Step&) const = default;
};

class Trace {
 public:
  static constexpr std::uint64_t kMostSteps = 200'000;
  static constexpr std::size_t kMostLines = 2'000;

  explicit Trace(int ranks) : ranks_(ranks) {}

  // The number of the group with these ranks, which are sorted and start with 0.
  int group(const std::vector<int>& members);
  // `gap_ns` is the computation before the step. Once the trace is full, steps are only counted.
  void add(const Step& step, std::uint64_t gap_ns);
  void leave_out() { ++left_out_; }

  // Empty unless steps were dropped.
  std::string shortfall() const;
  // `gap_ns` is the computation after the last step.
  std::string scenario(std::uint64_t gap_ns) const;

 private:
  // A step, or else a loop.
  struct Node {
    Step step;  // with the bit width of its amount
    std::uint64_t samples = 1;
    std::uint64_t total_amount = 0;
    std::uint64_t total_gap_ns = 0;
    std::uint64_t repeat = 1;
    std::vector<Node> body = {};

    bool is_like(const Node& other) const;
    // Returns the number of steps in `like`.
    std::size_t absorb(const Node& like);
    void write(std::string& text, std::size_t indent) const;
  };

  bool is_full() const { return steps_ >= kMostSteps || lines_ >= kMostLines || dropped_ > 0; }
  bool fold();
  std::string describe_group(std::size_t number) const;

  int ranks_;
  std::vector<std::vector<int>> groups_;
  std::vector<Node> nodes_;
  std::uint64_t steps_ = 0;
  std::size_t lines_ = 0;  // steps that remain after folding
  std::uint64_t dropped_ = 0;
  std::uint64_t left_out_ = 0;
};

}  // namespace hear::shim

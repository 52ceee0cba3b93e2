#include "trace.hpp"

#include <algorithm>
#include <bit>
#include <iterator>
#include <span>
#include <utility>

namespace hear::shim {
namespace {

constexpr std::size_t kLongestLoop = 256;

constexpr std::string_view kPreface =
    R"(# Recorded by HEAR_RECORD: rank 0's calls, sizes and compute gaps, and no data.
# The machine is the simulator's default, with one rank on each host. Describe yours in [network],
# [switch] and [host].
#
# Approximated:
# - Every rank takes rank 0's steps, and each send also receives a message of the same size.
# - Reduce, scans and barriers are allreduces. Types and operations that the simulator lacks are a
#   maximum of as many bytes, on the hosts.
# - Gathers and scatters are all-gathers. A broadcast or a neighbourhood collective is one send.
# - Uneven blocks have their mean size. So have repeated steps whose sizes are within a factor of
#   two, and the gaps before them have their mean time.
# - Any wait, or test that succeeds, waits for all overlapped steps.
# - Compute is all time outside messages, collectives, waits and tests, including I/O.
# Left out: the time before the first such call, receives, and unprotected calls.
)";

constexpr std::string_view kCases = R"(
[[case]]
name = "plain, on hosts"
allreduce.scheme = "plain"
allreduce.algorithm = "hosts"

[[case]]
name = "sealed, on hosts"
allreduce.scheme = "sealed"
allreduce.algorithm = "hosts"

[[case]]
name = "encrypted, in switches"
allreduce.scheme = "auto"
allreduce.algorithm = "inc"
)";

std::string quoted(std::string_view key, std::string_view value) {
  return std::string(key).append(" = \"").append(value).append("\"");
}

std::string group_name(std::size_t number) {
  return "group " + std::to_string(number + 1);
}

std::string compute(std::uint64_t time_ns) {
  return "{ kind = \"compute\", " + quoted("time", std::to_string(time_ns) + " ns") + " },\n";
}

std::string keys_of(const Step& step, std::uint64_t amount) {
  std::string text = quoted("kind", step.kind);
  if (step.group >= 0) text += ", " + quoted("group", group_name(step.group));
  if (step.kind == "allreduce") {
    text += ", elements = " + std::to_string(amount) + ", " + quoted("dtype", step.dtype) + ", " +
            quoted("op", step.op);
  } else if (step.kind != "wait") {
    text += ", " + quoted("size", std::to_string(amount) + " B");
  }
  if (step.offset != 0) text += ", offset = " + std::to_string(step.offset) + ", wrap = true";
  if (step.on_hosts) text += ", " + quoted("algorithm", "hosts");
  if (step.overlap) text += ", overlap = true";
  return text;
}

}  // namespace

bool Trace::Node::is_like(const Node& other) const {
  return repeat == other.repeat && step == other.step &&
         std::ranges::equal(body, other.body, &Node::is_like);
}

std::size_t Trace::Node::absorb(const Node& like) {
  samples += like.samples;
  total_amount += like.total_amount;
  total_gap_ns += like.total_gap_ns;
  std::size_t steps = body.empty() ? 1 : 0;
  for (std::size_t i = 0; i < body.size(); ++i) steps += body[i].absorb(like.body[i]);
  return steps;
}

void Trace::Node::write(std::string& text, std::size_t indent) const {
  const auto mean = [&](std::uint64_t total) { return (total + samples / 2) / samples; };
  if (body.empty()) {
    if (mean(total_gap_ns) > 0) text.append(indent, ' ').append(compute(mean(total_gap_ns)));
    text.append(indent, ' ').append("{ " + keys_of(step, mean(total_amount)) + " },\n");
    return;
  }
  text.append(indent, ' ').append("{ repeat = " + std::to_string(repeat) + ", step = [\n");
  for (const Node& node : body) node.write(text, indent + 2);
  text.append(indent, ' ').append("] },\n");
}

int Trace::group(const std::vector<int>& members) {
  if (std::cmp_equal(members.size(), ranks_) || is_full()) return -1;
  const auto number = std::ranges::find(groups_, members) - groups_.begin();
  if (std::cmp_equal(number, groups_.size())) groups_.push_back(members);
  return static_cast<int>(number);
}

void Trace::add(const Step& step, std::uint64_t gap_ns) {
  if (is_full()) {
    ++dropped_;
    return;
  }
  ++steps_;
  ++lines_;
  nodes_.push_back({.step = step, .total_amount = step.amount, .total_gap_ns = gap_ns});
  nodes_.back().step.amount = std::bit_width(step.amount);
  while (fold()) {
  }
}

// The last nodes may be one more pass through the loop before them, or repeat as many before them.
bool Trace::fold() {
  for (std::size_t length = 1; length <= kLongestLoop && length < nodes_.size(); ++length) {
    const std::span last = std::span(nodes_).last(length);
    const std::span rest = std::span(nodes_).first(nodes_.size() - length);
    const auto absorbs = [&](std::span<Node> earlier) {
      if (!std::ranges::equal(earlier, last, &Node::is_like)) return false;
      for (std::size_t i = 0; i < length; ++i) lines_ -= earlier[i].absorb(last[i]);
      return true;
    };
    if (absorbs(rest.back().body)) {
      ++rest.back().repeat;
      nodes_.resize(rest.size());
      return true;
    }
    if (rest.size() >= length && absorbs(rest.last(length))) {
      Node loop{.step = {}, .repeat = 2};
      std::ranges::move(rest.last(length), std::back_inserter(loop.body));
      nodes_.resize(rest.size() - length);
      nodes_.push_back(std::move(loop));
      return true;
    }
  }
  return false;
}

// If copies of the group tile the job, the other ranks are taken to be in those.
std::string Trace::describe_group(std::size_t number) const {
  const std::vector<int>& members = groups_[number];
  const int size = static_cast<int>(members.size());
  const int stride = members[1];
  bool tiles = ranks_ % (std::int64_t{size} * stride) == 0;
  std::string list;
  for (int i = 0; i < size; ++i) {
    tiles = tiles && members[i] == i * stride;
    list.append(i > 0 ? ", " : "").append(std::to_string(members[i]));
  }
  return quoted("name", group_name(number)) +
         (tiles ? ", size = " + std::to_string(size) + ", stride = " + std::to_string(stride)
                : ", ranks = [[" + list + "]]");
}

std::string Trace::shortfall() const {
  if (dropped_ == 0) return "";
  return "the recording is cut short, and holds the first " + std::to_string(steps_) + " of " +
         std::to_string(steps_ + dropped_) + " steps";
}

std::string Trace::scenario(std::uint64_t gap_ns) const {
  std::string text(kPreface);
  text += "# Also left out, as empty, on an intercommunicator or reaching no other rank: " +
          std::to_string(left_out_) + " calls.\n";
  if (dropped_ > 0) text += "# NOTE: " + shortfall() + ".\n";
  text += "\n[network]\nhosts = " + std::to_string(std::max(ranks_, 2)) +
          "\n\n[switch]\nfallback = true\n\n[allreduce]\npayload = \"none\"\n\n[workload]\n"
          "group = [\n";
  for (std::size_t number = 0; number < groups_.size(); ++number)
    text.append("  { ").append(describe_group(number)).append(" },\n");
  text += "]\nstep = [\n";
  for (const Node& node : nodes_) node.write(text, 2);
  if (dropped_ == 0) text += "  " + compute(std::max<std::uint64_t>(gap_ns, 1));
  return text.append("]\n").append(kCases);
}

}  // namespace hear::shim

#include "hear/sim/node/report.hpp"

#include <cstdio>
#include <new>
#include <nlohmann/json.hpp>
#include <sstream>

namespace hear::sim {
namespace {

using Json = nlohmann::ordered_json;

constexpr std::size_t kMostWaiting = 8;

std::string line_of(const Json& object) {
  return object.dump(-1, ' ', false, Json::error_handler_t::replace);
}

std::string hex(std::uint64_t value) {
  std::ostringstream digits;
  digits << std::hex << value;
  return digits.str();
}

// Lists of numbers are words in one string, as SST scripts of the first release print them.
void append_word(std::string& words, std::int64_t number) {
  words.append(std::to_string(number)).append(" ");
}

void write_results(const Results& results, Json& line) {
  const auto spent = [&](Cause cause) {
    return results.finish.spent[static_cast<std::size_t>(cause)];
  };
  line.update({{"finish_ps", results.finish.time},
               {"compute_ps", spent(Cause::compute)},
               {"host_ps", spent(Cause::host)},
               {"encrypt_ps", spent(Cause::encrypt)},
               {"switch_ps", spent(Cause::in_switch)},
               {"decrypt_ps", spent(Cause::decrypt)},
               {"digest", hex(results.digest)},
               {"lead_digest", hex(results.lead_digest)},
               {"imbalance", hex(results.imbalance)},
               {"elements", results.verdict.elements},
               {"wrong", results.verdict.wrong},
               {"max_error", results.verdict.max_error}});
  std::string words;
  for (const double time : results.step_ps) {
    std::ostringstream whole;
    whole.precision(0);
    whole << std::fixed << time << ' ';
    words += whole.str();
  }
  if (!words.empty()) line["step_ps"] = std::exchange(words, {});
  for (const Span& span : results.spans) {
    for (const Time number : {Time{span.rank}, static_cast<Time>(span.track), Time{span.step},
                              span.begin_ps, span.end_ps}) {
      append_word(words, number);
    }
  }
  if (!words.empty()) line.update({{"spans", words}, {"spans_cut", results.spans_cut}});
}

void add_results(const Results& other, Results& results) {
  results.finish = later(other.finish, results.finish);
  results.verdict.add(other.verdict);
  results.lead_digest += other.lead_digest;
  results.imbalance += other.imbalance;
  results.step_ps.resize(std::max(results.step_ps.size(), other.step_ps.size()));
  for (std::size_t step = 0; step < other.step_ps.size(); ++step)
    results.step_ps[step] += other.step_ps[step];
  results.spans.insert(results.spans.end(), other.spans.begin(), other.spans.end());
  results.spans_cut |= other.spans_cut;
}

}  // namespace

void Report::add(const Report& other) {
  nodes += other.nodes;
  traffic.sent_bytes += other.traffic.sent_bytes;
  traffic.sent_packets += other.traffic.sent_packets;
  traffic.scale_up_bytes += other.traffic.scale_up_bytes;
  traffic.lost_packets += other.traffic.lost_packets;
  traffic.retransmissions += other.traffic.retransmissions;
  used_links += other.used_links;
  links_busy_ps += other.links_busy_ps;
  busiest_link_ps = std::max(busiest_link_ps, other.busiest_link_ps);
  peak_memory_bytes = std::max(peak_memory_bytes, other.peak_memory_bytes);
  finished &= other.finished;
  finished_ranks.clear();
  finished_rank_count += other.finished_rank_count;
  for (const std::string& text : other.waiting) {
    if (waiting.size() < kMostWaiting) waiting.push_back(text);
  }
  for (std::size_t resource = 0; resource < kHostResources; ++resource)
    busy_ps[resource] += other.busy_ps[resource];
  add_results(other.results, results);
}

std::string Report::line() const {
  Json line{{is_host ? "host" : "switch", number},
            {"nodes", nodes},
            {"sent_bytes", traffic.sent_bytes},
            {"sent_packets", traffic.sent_packets},
            {"scale_up_bytes", traffic.scale_up_bytes},
            {"lost_packets", traffic.lost_packets},
            {"retransmissions", traffic.retransmissions},
            {"used_links", used_links},
            {"links_busy_ps", links_busy_ps},
            {"busiest_link_ps", busiest_link_ps}};
  if (!is_host) {
    line["peak_memory_bytes"] = peak_memory_bytes;
    return line_of(line);
  }
  std::string ranks;
  for (const std::uint32_t rank : finished_ranks) append_word(ranks, rank);
  line.update({{"job", job},
               {"finished", finished},
               {"finished_ranks", ranks},
               {"finished_rank_count", finished_rank_count},
               {"waiting", waiting},
               {"busy_ps", busy_ps}});
  write_results(results, line);
  return line_of(line);
}

std::string progress_line(double fraction) {
  return line_of({{"progress", fraction}});
}

std::string failure_line(const std::exception& failure) {
  if (dynamic_cast<const std::bad_alloc*>(&failure) != nullptr) {
    return line_of({{"error", "allreduce.payload: the run ran out of memory; use sampled"},
                    {"bad_input", true}});
  }
  const auto* error = dynamic_cast<const Error*>(&failure);
  const bool bad_input = error != nullptr && (error->failure() == Failure::argument ||
                                              error->failure() == Failure::value);
  return line_of({{"error", failure.what()}, {"bad_input", bad_input}});
}

void print_line(const std::string& line) {
  std::fputs((line + "\n").c_str(), stdout);
  std::fflush(stdout);
}

}  // namespace hear::sim

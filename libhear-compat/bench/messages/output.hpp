// The measured rows, as tables or as JSON.
#pragma once

#include <cstdio>

#include "timing.hpp"

namespace hear::bench {

using Figures = std::vector<std::pair<const char*, double>>;

// A ratio is the median over adjacent batches.
inline Figures figures_of(const Row& row) {
  Figures figures = row.labels;
  for (const Timer& timer : row.timers) figures.emplace_back(timer.name, median(timer.batches_s));
  const auto over_tuned = [&](const Timer& timer) {
    std::vector<double> ratios(timer.batches_s.size());
    std::ranges::transform(timer.batches_s, row.timers.back().batches_s, ratios.begin(),
                           std::divides{});
    return median(ratios);
  };
  if (row.section <= Section::allgather) {
    figures.emplace_back("share_of_native", over_tuned(row.timers[0]));
    figures.emplace_back("over_naive", over_tuned(row.timers[1]));
  }
  return figures;
}

inline void print_json(const Figures& run, const std::vector<Row>& rows) {
  std::printf("{\n  \"format\": 1");
  for (const auto& [name, value] : run) std::printf(",\n  \"%s\": %.10g", name, value);
  for (std::size_t section = 0; section < kSections.size(); ++section) {
    std::printf(",\n  \"%s\": [", std::string(kSections[section]).c_str());
    const char* separator = "";
    for (const Row& row : rows) {
      if (row.section != static_cast<Section>(section)) continue;
      std::printf("%s\n    {", std::exchange(separator, ","));
      for (const auto& [name, value] : figures_of(row)) std::printf("\"%s\": %.10g, ", name, value);
      std::printf("\"right\": %s}", row.right ? "true" : "false");
    }
    std::printf("\n  ]");
  }
  std::printf("\n}\n");
}

inline void print_tables(const Figures& run, const std::vector<Row>& rows) {
  constexpr std::array<const char*, kSections.size()> kTitles{
      "Ping-pong, one way",
      "Multiple pairs, for each message",
      "2D stencil, one step",
      "All-gather, by the bytes of one rank",
      "AES-GCM alone",
      "Native ping-pong in chunks, one way; busy has work before and after each chunk",
      "Ping-pong through the shim by k and t, one way"};
  std::printf("# Measured with");
  for (const auto& [name, value] : run) std::printf(" %s=%.10g", name, value);
  std::printf("\n");
  const Row* last = nullptr;
  for (const Row& row : rows) {
    const Figures figures = figures_of(row);
    if (last == nullptr || last->section != row.section) {
      std::printf("\n# %s\n", kTitles[static_cast<std::size_t>(row.section)]);
      for (const auto& figure : figures) {
        std::string title = figure.first;
        if (title.ends_with("_s")) title.replace(title.size() - 2, 2, " (us)");
        std::printf("%16s", title.c_str());
      }
      std::printf("\n");
    }
    last = &row;
    for (std::size_t i = 0; i < figures.size(); ++i) {
      const bool is_time = std::string_view(figures[i].first).ends_with("_s");
      std::printf("%16.*f", is_time || i >= row.labels.size() ? 2 : 0,
                  figures[i].second * (is_time ? 1e6 : 1));
    }
    std::printf("%s\n", row.right ? "" : "  WRONG");
  }
}

}  // namespace hear::bench

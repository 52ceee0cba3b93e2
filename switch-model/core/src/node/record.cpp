#include "hear/sim/node/record.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdio>
#include <new>
#include <stdexcept>

#include "hear/error.hpp"

namespace hear::sim {
namespace {

std::string json(bool value) {
  return value ? "true" : "false";
}

std::string json(const std::string& text) {
  std::string quoted = "\"";
  for (const char letter : text) {
    if (letter == '"' || letter == '\\') quoted += '\\';
    quoted += static_cast<unsigned char>(letter) < ' ' ? ' ' : letter;
  }
  return quoted + '"';
}

std::string json(auto number) {
  std::array<char, 32> digits{};
  return {digits.data(), std::to_chars(digits.begin(), digits.end(), number).ptr};
}

}  // namespace

const Record::Value& Record::at(std::string_view key) const {
  const auto field = std::ranges::find(fields_, key, [](const auto& pair) { return pair.first; });
  if (field == fields_.end()) throw std::out_of_range("no field " + std::string(key));
  return field->second;
}

std::string Record::line() const {
  std::string text = "{";
  for (const auto& [key, value] : fields_) {
    text.append(text.size() > 1 ? ",\"" : "\"").append(key).append("\":");
    text += std::visit([](const auto& held) { return json(held); }, value);
  }
  return text + "}";
}

Record failure_record(const std::exception& failure) {
  if (dynamic_cast<const std::bad_alloc*>(&failure) != nullptr) {
    return Record()
        .set("error", std::string("allreduce.payload: the run ran out of memory; use sampled"))
        .set("bad_input", true);
  }
  const auto* error = dynamic_cast<const Error*>(&failure);
  const bool bad_input = error != nullptr && (error->failure() == Failure::argument ||
                                              error->failure() == Failure::value);
  return Record().set("error", std::string(failure.what())).set("bad_input", bad_input);
}

void print_line(const std::string& line) {
  std::fputs((line + "\n").c_str(), stdout);
  std::fflush(stdout);
}

}  // namespace hear::sim

#include "hear/settings.hpp"

#include <cstdlib>

namespace hear {

std::string_view Setting::value() const {
  const char* text = std::getenv(name);
  return text != nullptr && *text != '\0' ? text : fallback;
}

}  // namespace hear

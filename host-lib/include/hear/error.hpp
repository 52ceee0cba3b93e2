#pragma once

#include <stdexcept>
#include <string>

namespace hear {

enum class Failure {
  argument,        // A parameter, range or buffer is wrong.
  value,           // The scheme cannot hold one of the plaintext values.
  reuse,           // The request would use a pad twice.
  authentication,  // A tag did not match, now or earlier under this key.
  exhausted,       // The key has no call numbers or nonces left.
  system,          // OpenSSL failed, or a kernel gave a wrong answer on this CPU.
};

// A message about one parameter starts with its name and a colon.
class Error : public std::runtime_error {
 public:
  Error(Failure failure, const std::string& message)
      : std::runtime_error(message), failure_(failure) {}
  Failure failure() const { return failure_; }

 private:
  Failure failure_;
};

[[noreturn]] inline void refuse(const std::string& message) {
  throw Error(Failure::argument, message);
}

}  // namespace hear

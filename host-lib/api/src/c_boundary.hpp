// The C API's handles, and the conversion of its arguments and failures.
#pragma once

#include "hear/api/messages.hpp"
#include "hear/api/reduction.hpp"
#include "hear/hear.h"

struct hear_comm {
  std::shared_ptr<hear::api::Member> member;
};

struct hear_plan {
  hear::api::PublicPlan plan;
  std::string notes;
};

struct hear_call {
  hear::api::Reduction reduction;
};

struct hear_stream {
  std::unique_ptr<hear::api::MessageStream> stream;
};

namespace hear::api {

// Keeps the message of the exception being handled, and returns its status.
hear_status current_failure() noexcept;

hear_status guarded(auto action) noexcept {
  try {
    action();
    return HEAR_OK;
  } catch (...) {
    return current_failure();
  }
}

template <typename T>
T& required(const char* what, T* pointer) {
  if (pointer == nullptr) refuse(std::string(what) + ": it is null");
  return *pointer;
}

inline void require_buffer(const char* what, const void* data, std::size_t bytes) {
  if (data == nullptr && bytes > 0) refuse(std::string(what) + ": it is null");
  if (bytes > PTRDIFF_MAX) refuse(std::string(what) + ": its length is more than memory holds");
}

inline In input(const char* what, const void* data, std::size_t bytes) {
  require_buffer(what, data, bytes);
  return {static_cast<const std::byte*>(data), bytes};
}

inline Out output(const char* what, void* data, std::size_t bytes) {
  require_buffer(what, data, bytes);
  return {static_cast<std::byte*>(data), bytes};
}

inline Dtype to_dtype(hear_dtype dtype) {
  static_assert(HEAR_COMPLEX128 + 1 == kDtypes.size());
  if (dtype < 0 || dtype > HEAR_COMPLEX128) refuse("dtype: use a constant such as HEAR_FLOAT32");
  return static_cast<Dtype>(dtype);
}

}  // namespace hear::api

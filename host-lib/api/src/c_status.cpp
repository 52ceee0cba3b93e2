#include <cstdio>
#include <new>

#include "c_boundary.hpp"

namespace hear::api {
namespace {

// Of a fixed size, so that running out of memory can be reported too.
thread_local char last_message[512];

hear_status keep(hear_status status, const char* message) {
  std::snprintf(last_message, sizeof(last_message), "%s", message);
  return status;
}

hear_status status_of(Failure failure) {
  switch (failure) {
    case Failure::argument: return HEAR_ERROR_ARGUMENT;
    case Failure::value: return HEAR_ERROR_VALUE;
    case Failure::reuse: return HEAR_ERROR_REUSE;
    case Failure::authentication: return HEAR_ERROR_AUTHENTICATION;
    case Failure::exhausted: return HEAR_ERROR_EXHAUSTED;
    case Failure::system: break;
  }
  return HEAR_ERROR_SYSTEM;
}

}  // namespace

hear_status current_failure() noexcept {
  try {
    throw;
  } catch (const Error& error) {
    return keep(status_of(error.failure()), error.what());
  } catch (const std::bad_alloc&) {
    return keep(HEAR_ERROR_MEMORY, "out of memory; reduce fewer elements in one call");
  } catch (const std::exception& error) {
    return keep(HEAR_ERROR_SYSTEM, error.what());
  } catch (...) {
    return keep(HEAR_ERROR_SYSTEM, "an unknown exception was thrown");
  }
}

}  // namespace hear::api

const char* hear_version() {
  return HEAR_VERSION;
}

const char* hear_status_name(hear_status status) {
  switch (status) {
    case HEAR_OK: return "HEAR_OK";
    case HEAR_ERROR_ARGUMENT: return "HEAR_ERROR_ARGUMENT";
    case HEAR_ERROR_VALUE: return "HEAR_ERROR_VALUE";
    case HEAR_ERROR_REUSE: return "HEAR_ERROR_REUSE";
    case HEAR_ERROR_AUTHENTICATION: return "HEAR_ERROR_AUTHENTICATION";
    case HEAR_ERROR_EXHAUSTED: return "HEAR_ERROR_EXHAUSTED";
    case HEAR_ERROR_SYSTEM: return "HEAR_ERROR_SYSTEM";
    case HEAR_ERROR_MEMORY: return "HEAR_ERROR_MEMORY";
    default: return "unknown status";
  }
}

const char* hear_last_message() {
  return hear::api::last_message;
}

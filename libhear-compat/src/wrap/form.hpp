// Which form of a collective the program has called.
#pragma once

#include "base/invocation.hpp"

namespace hear::shim::wrap {

// Made from the call, its communicator, and whichever arguments follow that.
struct Form {
  enum class Kind { blocking, nonblocking, persistent };

  Form(const Invocation& of, MPI_Comm on) : call(of), comm(on) {}
  Form(const Invocation& of, MPI_Comm on, MPI_Request* made)
      : call(of), comm(on), kind(Kind::nonblocking), request(made) {}
  Form(const Invocation& of, MPI_Comm on, MPI_Info, MPI_Request* made)
      : call(of), comm(on), kind(Kind::persistent), request(made) {}

  bool is_blocking() const { return kind == Kind::blocking; }
  bool is_persistent() const { return kind == Kind::persistent; }
  bool lacks_request() const { return !is_blocking() && request == nullptr; }

  const Invocation& call;
  MPI_Comm comm;
  Kind kind = Kind::blocking;
  MPI_Request* request = nullptr;
};

}  // namespace hear::shim::wrap

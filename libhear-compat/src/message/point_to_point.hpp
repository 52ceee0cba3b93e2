// MPI's rules for a program's own messages: their arguments, modes, requests and matched probes.
// Functions throw a Refusal for whatever goes to the error handler.
#pragma once

#include <memory>

#include "message/messages.hpp"

namespace hear::shim {

enum class Mode { standard, synchronous, buffered };

// One side of a message, with checked arguments.
struct Side {
  // `peer` may be MPI_PROC_NULL; a receiving side's may be MPI_ANY_SOURCE, and its tag MPI_ANY_TAG.
  Side(MPI_Comm user_comm, bool receiving, const void* buffer, MPI_Count count, MPI_Datatype type,
       int peer, int tag);

  MPI_Comm comm;
  std::shared_ptr<Context> context;
  Address address;
  Layout data;
};

void send(const Side& side, Mode mode);
void receive(const Side& side, MPI_Status* status);
// With `replacing`, the two sides share a buffer.
void send_and_receive(Side out, const Side& in, bool replacing, MPI_Status* status);

MPI_Request begin_send(const char* call, const Side& side, Mode mode);
MPI_Request begin_receive(const char* call, const Side& side);
MPI_Request begin_send_and_receive(const char* call, Side out, const Side& in, bool replacing);
// Does nothing unless the request is a receive of the shim's that has not been matched.
void cancel(MPI_Request request);

// Looks once. With `message`, it is a matched probe.
bool look_for(const Side& side, MPI_Message* message, MPI_Status* status);
// Looks until it finds one.
void wait_for(const Side& side, MPI_Message* message, MPI_Status* status);

// MPI_COMM_NULL unless one of the shim's matched probes took the message.
MPI_Comm comm_of(MPI_Message message);
void receive_matched(MPI_Message* message, void* buffer, MPI_Count count, MPI_Datatype type,
                     MPI_Status* status);
MPI_Request begin_receive_matched(MPI_Message* message, void* buffer, MPI_Count count,
                                  MPI_Datatype type);

}  // namespace hear::shim

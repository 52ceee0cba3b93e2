// MPI's rules for a program's own messages: their arguments, modes and matched probes. Functions
// throw a Refusal for whatever goes to the error handler.
#pragma once

#include <memory>

#include "message/messages.hpp"

namespace hear::shim {

enum class Mode { standard, synchronous, buffered };
enum class Direction { out, in };

// The arguments that describe one side of a message, as the program gave them.
struct MessageArguments {
  const void* buffer;
  MPI_Count count;
  MPI_Datatype type;
  int peer;
  int tag;
  Stream stream = Stream::program;
};

// One side of a message, with its arguments checked.
struct Side {
  // The peer may be MPI_PROC_NULL. A receive's may be MPI_ANY_SOURCE, and its tag MPI_ANY_TAG.
  Side(std::shared_ptr<Context> on, Direction direction, const MessageArguments& given);

  std::shared_ptr<Context> context;
  Address address;
  Layout data;
};

// The shim's stream for messages between two of the streams of MPIX_Stream_comm_create_multiplex.
Stream stream_between(int source_index, int target_index);

// `is_awaited` is for the blocking calls.
OperationPtr begin_send(const Side& side, Mode mode, bool is_awaited);
OperationPtr begin_receive(const Side& side, bool is_awaited);
// With `replacing`, the two sides share a buffer.
OperationPtr begin_send_and_receive(Side out, const Side& in, bool replacing, bool is_awaited);

// Waits for a send or a receive, fills in the status, and throws the operation's error.
void complete(const Operation& operation, MPI_Status* status);

// Probes once. If `message` is not null, it is a matched probe.
bool look_for(const Side& side, MPI_Message* message, MPI_Status* status);
// Probes until it finds a message.
void wait_for(const Side& side, MPI_Message* message, MPI_Status* status);

// Null unless one of the shim's matched probes took the message.
std::shared_ptr<Context> context_of(MPI_Message message);
OperationPtr begin_receive_matched(MPI_Message& message, const Layout& data, bool is_awaited);

}  // namespace hear::shim

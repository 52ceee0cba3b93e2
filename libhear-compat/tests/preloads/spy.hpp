// What a case can ask of the spy.
#pragma once

#include <mpi.h>

#include <functional>
#include <span>
#include <string>
#include <vector>

namespace spy {

struct Packet {
  std::string bytes;
  int to;
  int tag;
  MPI_Comm comm;
};

// A call into the library, named without its prefix.
struct Event {
  std::string function;
  MPI_Datatype type;
  MPI_Op op;  // null unless it reduces
  std::string bytes;
};

using Editor = std::function<void(std::span<char>)>;

}  // namespace spy

// Until it is called with null, appends each send, reduction and wait to `events`.
extern "C" void spy_log(std::vector<spy::Event>* events);
// Until it is called with null, nonblocking sends end here instead of at their ranks.
extern "C" void spy_capture(std::vector<spy::Packet>* packets);
extern "C" void spy_inject(const spy::Packet& packet, MPI_Request* request);
// Until it is called with null, `edit` may change what each broadcast has delivered to this rank.
extern "C" void spy_edit_broadcasts(const spy::Editor* edit);

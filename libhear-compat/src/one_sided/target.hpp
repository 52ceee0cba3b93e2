// The target's side of a window: a task that serves other ranks' requests, whatever this rank does.
#pragma once

#include <atomic>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <unordered_map>

#include "one_sided/lock_queue.hpp"
#include "one_sided/memory.hpp"
#include "one_sided/protocol.hpp"

namespace hear::shim::one_sided {

class Target : public std::enable_shared_from_this<Target> {
 public:
  Target(std::shared_ptr<Context> context, const Segment& segment)
      : memory(segment), context_(std::move(context)) {}

  void start();
  // Call it once every origin has had its answers.
  void stop();

  Memory memory;
  LockQueue locks;
  std::atomic<int> completions = 0;  // calls of MPI_Win_complete that no MPI_Win_wait has taken

 private:
  // One origin. Its requests wait for each other, and never for another origin's.
  struct Client {
    int rank = 0;
    std::list<Bytes> requests;  // under the mutex; the first is being served
    // The rest belongs to the task that serves it.
    std::list<OperationPtr> transfers;  // that go straight to or from the window
    int error = MPI_SUCCESS;

    void note(int new_error) { error = first_error(error, new_error); }
    void add_transfer(OperationPtr transfer);
  };

  // What a request refers to.
  struct Place {
    std::optional<Layout> layout;  // empty if it is out of range
    MPI_Datatype basic_type;
  };

  Task<> listen();
  Task<> serve(Client& client);
  Task<> synchronise(Client& client, Request request);
  Place locate(const Request& request, std::span<const std::byte> description) const;
  void put(Client& client, const Request& request, const Place& place, const std::byte* data);
  void get(Client& client, const Request& request, const Place& place);
  void update(Client& client, const Request& request, const Place& place, const std::byte* data);
  Task<> update_in_pieces(Client& client, Request request, Place place);

  const std::shared_ptr<Context> context_;
  std::optional<Task<>> listener_;
  PendingWork work_;
  std::unordered_map<int, Client> clients_;  // only the listener looks them up
  std::mutex mutex_;
};

}  // namespace hear::shim::one_sided

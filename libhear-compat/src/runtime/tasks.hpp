// Work that must advance whatever its rank does next.
//
// A queue runs its tasks in order, on a helper thread or in a thread that waits for one. A task is
// ordinary blocking code, and completes a request of the MPI library's own, so that every wait and
// test function handles it. Helper threads sleep while no task is pending.
#pragma once

#include <deque>
#include <functional>
#include <memory>

#include "base/real.hpp"

namespace hear::shim {

struct Task;

struct TaskQueue {
  std::deque<std::shared_ptr<Task>> tasks;
  bool running = false;
  bool announced = false;
};

// `complete` runs after `work`, and makes `request` complete. `request` may be MPI_REQUEST_NULL.
void submit(const std::shared_ptr<TaskQueue>& queue, const char* call, MPI_Request request,
            std::function<void()> work, std::function<void()> complete);

bool any_task_pending();

// Returns once the request's task, if it has one, is done. Until then it works or sleeps, where the
// library's own wait would spin on the core that the helper needs.
void help_with(MPI_Request request);

// Lets all tasks finish, and ends the helper threads.
void stop_helpers();

}  // namespace hear::shim

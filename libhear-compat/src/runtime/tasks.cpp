#include "runtime/tasks.hpp"

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <thread>
#include <unordered_map>
#include <utility>
#include <vector>

#include "base/failure.hpp"
#include "base/threads.hpp"

namespace hear::shim {

struct Task {
  std::shared_ptr<TaskQueue> queue;
  const char* call;
  MPI_Request request;
  std::function<void()> work;
  std::function<void()> complete;
  bool done = false;
};

namespace {

using Lock = std::unique_lock<std::mutex>;

// Every queue with work gets a thread at once: ranks may take communicators in different orders.
class Helpers {
 public:
  void submit(const std::shared_ptr<Task>& task) {
    const Lock lock(mutex_);
    if (task->request != MPI_REQUEST_NULL) by_request_[task->request] = task;
    ++pending;
    task->queue->tasks.push_back(task);
    announce(task->queue);
  }

  void help_with(MPI_Request request) {
    Lock lock(mutex_);
    const auto found = by_request_.find(request);
    if (found == by_request_.end()) return;
    const std::shared_ptr<Task> task = found->second;
    while (!task->done) {
      if (task->queue->running) {
        finished_.wait(lock);
      } else {
        drain(lock, task->queue, task.get());
      }
    }
  }

  void stop() {
    Lock lock(mutex_);
    finished_.wait(lock, [&] { return pending == 0; });
    stopping_ = true;
    lock.unlock();
    announced_.notify_all();
    for (std::thread& thread : threads_) thread.join();
    threads_.clear();
    stopping_ = false;
  }

  std::atomic<std::size_t> pending = 0;

 private:
  void announce(const std::shared_ptr<TaskQueue>& queue) {
    if (queue->running || queue->tasks.empty() || std::exchange(queue->announced, true)) return;
    ready_.push_back(queue);
    if (ready_.size() <= idle_) return announced_.notify_one();
    threads_.push_back(start_thread([this] { serve(); }));
    ++idle_;
  }

  void serve() {
    Lock lock(mutex_);
    while (true) {
      announced_.wait(lock, [&] { return stopping_ || !ready_.empty(); });
      --idle_;
      if (ready_.empty()) return;
      const std::shared_ptr<TaskQueue> queue = std::move(ready_.front());
      ready_.pop_front();
      queue->announced = false;
      if (!queue->running) drain(lock, queue, nullptr);
      ++idle_;
    }
  }

  void drain(Lock& lock, const std::shared_ptr<TaskQueue>& queue, const Task* until) {
    queue->running = true;
    while (!queue->tasks.empty() && (until == nullptr || !until->done)) {
      const std::shared_ptr<Task> task = std::move(queue->tasks.front());
      queue->tasks.pop_front();
      run_unlocked(lock, *task, task->work);
      // Once the request is complete, the library may give its handle to another.
      by_request_.erase(task->request);
      run_unlocked(lock, *task, task->complete);
      task->done = true;
      --pending;
      finished_.notify_all();
    }
    queue->running = false;
    announce(queue);
    finished_.notify_all();
  }

  static void run_unlocked(Lock& lock, const Task& task, std::function<void()>& step) {
    lock.unlock();
    try {
      if (step) step();
    } catch (const std::exception& failure) {
      abort_job(task.call, failure);
    }
    step = nullptr;
    lock.lock();
  }

  std::mutex mutex_;
  std::condition_variable announced_;
  std::condition_variable finished_;
  std::deque<std::shared_ptr<TaskQueue>> ready_;
  std::unordered_map<MPI_Request, std::shared_ptr<Task>> by_request_;
  std::vector<std::thread> threads_;
  std::size_t idle_ = 0;
  bool stopping_ = false;
};

Helpers& helpers() {
  static Helpers& kHelpers = *new Helpers;
  return kHelpers;
}

}  // namespace

void submit(const std::shared_ptr<TaskQueue>& queue, const char* call, MPI_Request request,
            std::function<void()> work, std::function<void()> complete) {
  helpers().submit(
      std::make_shared<Task>(Task{queue, call, request, std::move(work), std::move(complete)}));
}

bool any_task_pending() {
  return helpers().pending.load(std::memory_order_relaxed) > 0;
}

void help_with(MPI_Request request) {
  helpers().help_with(request);
}

void stop_helpers() {
  helpers().stop();
}

}  // namespace hear::shim

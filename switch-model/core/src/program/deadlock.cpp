// Finds deadlocks by running a workload without a clock. A send finishes at once, a receive once
// its send has started, and a collective once all its members have started it.
#include <map>
#include <set>

#include "hear/sim/program/scoreboard.hpp"
#include "program/sources.hpp"

namespace hear::sim {
namespace {

class DeadlockSearch {
 public:
  DeadlockSearch(const Workload& workload, std::uint32_t ranks) : workload_(workload) {
    boards_.reserve(ranks);
    for (std::uint32_t rank = 0; rank < ranks; ++rank) {
      boards_.emplace_back(workload, workload.program(rank));
      runnable_.push_back(rank);
    }
  }

  std::optional<Deadlock> run() {
    for (; !runnable_.empty(); runnable_.pop_front()) {
      const std::uint32_t rank = runnable_.front();
      while (const Scoreboard::Entry* entry = boards_[rank].next_ready()) start({rank, entry});
    }
    const auto stuck = std::ranges::min_element(boards_, {}, [](const Scoreboard& board) {
      return board.finished() ? UINT64_MAX : board.oldest()->index;
    });
    if (stuck->finished()) return std::nullopt;
    return Deadlock{static_cast<std::uint32_t>(stuck - boards_.begin()), stuck->oldest()->index,
                    stuck->oldest()->operation};
  }

 private:
  struct Started {
    std::uint32_t rank;
    const Scoreboard::Entry* entry;
  };
  using Message = std::pair<MatchKey, std::uint32_t>;  // with the member that receives it

  void start(Started started) {
    const Operation& operation = started.entry->operation;
    const Action action = workload_.steps[operation.step].action;
    if (communicates(action) && !is_message(action)) return join_collective(started);
    if (operation.destination) {
      const Message message{started.entry->send_key(), *operation.destination};
      if (const auto receiver = receiving_.extract(message)) {
        finish(receiver.mapped());
      } else {
        sent_.insert(message);
      }
    }
    const Message awaited{started.entry->receive_key(), operation.member};
    if (operation.source && sent_.erase(awaited) == 0) {
      receiving_.emplace(awaited, started);
    } else {
      finish(started);
    }
  }

  void join_collective(Started started) {
    MatchKey key = started.entry->collective_key();
    key.tag = started.entry->operation.step;  // members that take different steps never meet
    std::vector<Started>& members = collectives_[key];
    members.push_back(started);
    if (members.size() < workload_.communicators[key.communicator].size()) return;
    for (const Started& member : members) finish(member);
    collectives_.erase(key);
  }

  void finish(Started started) {
    boards_[started.rank].finish(*started.entry, {});
    if (started.rank != runnable_.front()) runnable_.push_back(started.rank);
  }

  const Workload& workload_;
  std::vector<Scoreboard> boards_;  // by rank
  std::deque<std::uint32_t> runnable_;
  std::set<Message> sent_;
  std::map<Message, Started> receiving_;
  std::map<MatchKey, std::vector<Started>> collectives_;
};

}  // namespace

std::optional<Deadlock> find_deadlock(const Workload& workload, std::uint32_t ranks) {
  return DeadlockSearch(workload, ranks).run();
}

}  // namespace hear::sim

#include "hear/sim/program/scoreboard.hpp"

#include <stdexcept>

namespace hear::sim {

const Scoreboard::Entry* Scoreboard::next_ready() {
  while (ready_.empty() && program_ && !blocked_) {
    if (std::optional<Operation> operation = program_->next()) {
      clock_ = program_->clock().value_or(clock_);
      issue(std::move(*operation));
    } else if (program_->is_running()) {
      break;
    } else {
      program_.reset();
    }
  }
  if (ready_.empty()) return nullptr;
  const Entry* entry = ready_.back();
  ready_.pop_back();
  return entry;
}

void Scoreboard::issue(Operation operation) {
  Entry& entry = open_
                     .emplace_hint(open_.end(), issued_,
                                   Entry{std::move(operation), issued_, clock_.time, clock_})
                     ->second;
  const Operation& issued = entry.operation;
  const Action action = workload_.steps.at(issued.step).action;
  for (const std::uint64_t earlier : issued.after) add_dependency(entry, earlier);
  if (issued.destination) {
    entry.send_sequence =
        counts_[{Traffic::sends, issued.communicator, *issued.destination, issued.tag}].issued++;
  }
  if (issued.source) {
    entry.receive_sequence =
        counts_[{Traffic::receives, issued.communicator, *issued.source, issued.tag}].issued++;
  }
  if (communicates(action) && !is_message(action)) {
    Count& count = counts_[{Traffic::collectives, issued.communicator, 0, 0}];
    if (count.issued > 0) add_dependency(entry, count.last_index);
    entry.send_sequence = count.issued++;
    count.last_index = entry.index;
  }
  ++issued_;
  blocked_ = issued.blocks;
  if (entry.unfinished > 0) return;
  enqueue(entry);
  start_queued(clock_);
}

void Scoreboard::enqueue(Entry& entry) {
  const std::uint32_t processor = entry.operation.processor;
  if (processor == 0) {
    ready_.insert(ready_.begin(), &entry);
    return;
  }
  if (processors_.size() < processor) processors_.resize(processor);
  processors_[processor - 1].queue.emplace(entry.index, &entry);
}

void Scoreboard::start_queued(const Moment& moment) {
  for (Processor& processor : processors_) {
    if (processor.is_busy || processor.queue.empty()) continue;
    processor.is_busy = true;
    Entry* entry = processor.queue.extract(processor.queue.begin()).mapped();
    entry->ready = later(entry->ready, moment);
    ready_.insert(ready_.begin(), entry);
  }
}

// An operation that has already finished needs no dependency: it finished no later than the
// program's own time.
void Scoreboard::add_dependency(Entry& entry, std::uint64_t earlier) {
  if (earlier >= entry.index) throw std::logic_error("an operation waits for a later one");
  const auto found = open_.find(earlier);
  if (found == open_.end()) return;
  found->second.dependents.push_back(&entry);
  ++entry.unfinished;
}

void Scoreboard::finish(const Entry& entry, const Moment& moment) {
  for (Entry* dependent : entry.dependents) {
    dependent->ready = later(dependent->ready, moment);
    if (--dependent->unfinished == 0) enqueue(*dependent);
  }
  if (entry.operation.processor > 0) processors_[entry.operation.processor - 1].is_busy = false;
  start_queued(moment);
  if (entry.operation.blocks) {
    blocked_ = false;
    clock_ = moment;
  }
  if (program_) program_->note_finish(entry.index, moment);
  open_.erase(std::uint64_t{entry.index});
}

}  // namespace hear::sim

// This process's journal, for the hooks.
#pragma once

#include <mutex>
#include <optional>

#include "record/journal.hpp"
#include "runtime/context.hpp"

namespace hear::shim::record {

// Holds the journal's lock, under which no other is taken and MPI is not called.
class LockedJournal {
 public:
  LockedJournal();
  Journal* operator->() const { return &journal_; }

 private:
  std::lock_guard<std::mutex> lock_;
  Journal& journal_;
};

// The communicator's number in the file, which gets a line for it the first time. One that reaches
// another job has none, and the call is counted as omitted. Nor is there one outside a Call.
std::optional<int> number_of(Context& context);

// A name on which the communicator's ranks agree without a message. Like any secret that is derived
// for another purpose, it tells nothing about the keys.
std::string name_of(const Context& context, std::size_t bytes);

// Starts the clock.
void open_journal(const std::filesystem::path& folder, const std::string& id, int rank, int ranks);

}  // namespace hear::shim::record

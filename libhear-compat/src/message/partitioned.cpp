#include "message/partitioned.hpp"

#include <algorithm>
#include <map>
#include <mutex>
#include <tuple>
#include <utility>
#include <vector>

#include "runtime/report.hpp"

namespace hear::shim {
namespace {

// MPICH's class for a partition that does not exist. Open MPI does not check.
constexpr int kBadPartition = MPI_ERR_OTHER;

// An announcement's tag holds the program's tag and the number of the request. The tag of a data
// message has kDataBit set.
constexpr int kTagBits = 31;
constexpr std::int64_t kDataBit = std::int64_t{1} << (2 * kTagBits);

struct Announcement {
  std::int64_t data_tag;
  std::size_t offset;
  std::size_t bytes;
  int partitions;
  int all_partitions;  // the sender's
};

Layout layout_of(Announcement& announcement) {
  return Layout(std::as_writable_bytes(std::span(&announcement, 1)));
}

// How many requests this process has made before with these arguments.
std::int64_t count_request(const Side& side, Direction direction) {
  using Counts = std::map<std::tuple<Direction, int, std::int64_t>, std::int64_t>;
  struct Table {
    std::mutex mutex;
    std::map<std::weak_ptr<Context>, Counts, std::owner_less<>> by_context;
  };
  static Table& kTable = *new Table;
  const std::lock_guard lock(kTable.mutex);
  if (!kTable.by_context.contains(side.context)) {
    std::erase_if(kTable.by_context, [](const auto& entry) { return entry.first.expired(); });
  }
  return kTable.by_context[side.context][{direction, side.address.peer, side.address.tag}]++;
}

MessageArguments for_all_partitions(MessageArguments given, int partitions) {
  if (partitions < 0) throw Refusal{MPI_ERR_ARG};
  if (given.count < 0 || __builtin_mul_overflow(given.count, partitions, &given.count)) {
    throw Refusal{MPI_ERR_COUNT};
  }
  if (given.peer == MPI_ANY_SOURCE) throw Refusal{MPI_ERR_RANK};
  if (given.tag == MPI_ANY_TAG) throw Refusal{MPI_ERR_TAG};
  return given;
}

// The first error of a round's messages, which end on any thread.
class FirstError {
 public:
  void note(int error) {
    int none = MPI_SUCCESS;
    error_.compare_exchange_strong(none, error);
  }
  int get() const { return error_; }

 private:
  std::atomic<int> error_ = MPI_SUCCESS;
};

}  // namespace

Partitioning::Partitioning(const std::shared_ptr<Context>& context, Direction direction,
                           int partition_count, MessageArguments given)
    : partitions(partition_count),
      side(context, direction, for_all_partitions(given, partitions)),
      partition_bytes(side.data.bytes() / std::max(partitions, 1)),
      announcements{side.address.peer,
                    (count_request(side, direction) << kTagBits | given.tag) & (kDataBit - 1),
                    Stream::partitioned} {}

struct PartitionedSend::Round {
  explicit Round(const Partitioning& given)
      : sent(given),
        operation(std::make_shared<Operation>(given.announcements.peer == MPI_PROC_NULL)),
        is_ready(given.partitions),
        unsent(given.partitions) {}

  static Task<> send(std::shared_ptr<Round> round, int first, int count) {
    static std::atomic<std::int64_t> data_messages = 0;
    const Partitioning& sent = round->sent;
    const std::shared_ptr<Context>& context = sent.side.context;
    if (sent.announcements.peer != MPI_PROC_NULL) {
      Announcement announcement{kDataBit | data_messages++, first * sent.partition_bytes,
                                count * sent.partition_bytes, count, sent.partitions};
      count_sealed(Traffic::point_to_point, announcement.bytes);
      if (is_trusted(*context, sent.announcements.peer)) count_node_local(announcement.bytes);
      const OperationPtr announcing =
          start_send(context, sent.announcements, layout_of(announcement));
      const OperationPtr sending =
          start_send(context, {sent.announcements.peer, announcement.data_tag, Stream::partitioned},
                     sent.side.data.slice(announcement.offset, announcement.bytes));
      co_await announcing->ended;
      co_await sending->ended;
      round->error.note(first_error(announcing->outcome.error, sending->outcome.error));
    }
    if (round->unsent.fetch_sub(count) == count)
      round->operation->finish({.error = round->error.get()});
  }

  const Partitioning sent;
  const OperationPtr operation;
  std::vector<std::atomic<bool>> is_ready;
  std::atomic<int> unsent;
  FirstError error;
};

OperationPtr PartitionedSend::start() {
  round_ = std::make_shared<Round>(partitioning_);
  if (partitioning_.partitions == 0) in_background([&] { return Round::send(round_, 0, 0); });
  if (partitioning_.announcements.peer != MPI_PROC_NULL) return round_->operation;
  return ended_with({.source = MPI_PROC_NULL});  // it need not wait for its partitions
}

void PartitionedSend::check_partition(int partition) const {
  if (partition < 0 || partition >= partitioning_.partitions) throw Refusal{kBadPartition};
}

void PartitionedSend::claim(int partition) {
  if (round_->is_ready[partition].exchange(true)) {
    throw Refusal{MPI_ERR_REQUEST, "partition " + std::to_string(partition) + " is already ready"};
  }
}

void PartitionedSend::send_range(int first, int last) {
  check_partition(first);
  check_partition(last);
  if (first > last) throw Refusal{kBadPartition};
  for (int partition = first; partition <= last; ++partition) claim(partition);
  in_background([&] { return Round::send(round_, first, last - first + 1); });
}

void PartitionedSend::send_list(std::span<const int> partitions) {
  for (const int partition : partitions) check_partition(partition);
  for (std::size_t first = 0, end = 1; first < partitions.size(); first = end++) {
    while (end < partitions.size() && partitions[end] == partitions[end - 1] + 1) ++end;
    send_range(partitions[first], partitions[end - 1]);
  }
}

struct PartitionedReceive::Round {
  explicit Round(const Partitioning& given) : received(given), arrived_bytes(given.partitions) {}

  static Task<> receive_data(std::shared_ptr<Round> round, Announcement announced) {
    const Partitioning& received = round->received;
    const Layout place = received.side.data.slice(announced.offset, announced.bytes);
    const OperationPtr receiving = start_receive(
        received.side.context,
        {received.announcements.peer, announced.data_tag, Stream::partitioned}, place);
    co_await receiving->ended;
    round->error.note(receiving->outcome.error);
    round->note_arrival(announced.offset, announced.offset + receiving->outcome.bytes);
    release(round);
  }

  static Task<> receive_announcements(std::shared_ptr<Round> round) {
    const Partitioning& received = round->received;
    Announcement announced{};
    int partitions = 0;
    do {
      const OperationPtr receiving =
          start_receive(received.side.context, received.announcements, layout_of(announced));
      co_await receiving->ended;
      round->source = receiving->outcome.source;
      round->error.note(receiving->outcome.error);
      if (receiving->outcome.error != MPI_SUCCESS) break;
      partitions += announced.partitions;
      ++round->tasks;
      receive_data(round, announced);
    } while (partitions < announced.all_partitions);
    release(round);
  }

  static void release(const std::shared_ptr<Round>& round) {
    if (--round->tasks > 0) return;
    round->operation->finish({.source = round->source,
                              .tag = round->received.side.address.tag,
                              .bytes = round->bytes,
                              .error = round->error.get()});
  }

  void note_arrival(std::size_t begin, std::size_t end) {
    bytes += end - begin;
    while (begin < end) {
      const std::size_t partition = begin / received.partition_bytes;
      const std::size_t next = std::min(end, (partition + 1) * received.partition_bytes);
      arrived_bytes[partition] += next - begin;
      begin = next;
    }
  }

  const Partitioning received;
  const OperationPtr operation = std::make_shared<Operation>();
  std::vector<std::atomic<std::size_t>> arrived_bytes;  // of each partition
  std::atomic<std::size_t> bytes = 0;
  std::atomic<int> tasks = 1;
  int source = MPI_ANY_SOURCE;
  FirstError error;
};

OperationPtr PartitionedReceive::start() {
  round_ = std::make_shared<Round>(partitioning_);
  if (partitioning_.announcements.peer == MPI_PROC_NULL) {
    round_->operation->finish({.source = MPI_PROC_NULL});
  } else {
    in_background([&] { return Round::receive_announcements(round_); });
  }
  return round_->operation;
}

bool PartitionedReceive::has_arrived(int partition) const {
  if (partition < 0 || partition >= partitioning_.partitions) throw Refusal{kBadPartition};
  const std::size_t bytes = partitioning_.partition_bytes;
  const auto is_whole = [&] { return bytes > 0 && round_->arrived_bytes[partition] == bytes; };
  if (!is_whole()) catch_up();
  const bool has_ended = round_->operation->ended.is_set();
  if (is_whole()) return true;
  if (has_ended && round_->error.get() != MPI_SUCCESS) throw Refusal{round_->error.get()};
  return has_ended;
}

}  // namespace hear::shim

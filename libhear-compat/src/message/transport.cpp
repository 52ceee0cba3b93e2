#include "message/transport.hpp"

#include "base/options.hpp"
#include "message/sending.hpp"

namespace hear::shim {
namespace {

std::vector<bool> ranks_on_this_node(MPI_Comm comm, std::size_t ranks) {
  MPI_Comm node = MPI_COMM_NULL;
  check(HEAR_REAL(Comm_split_type)(comm, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node));
  std::vector<bool> found(ranks);
  for (const int rank : members_of(node, comm)) found.at(rank) = true;
  check(HEAR_REAL(Comm_free)(&node));
  return found;
}

// MPICH 5 refuses to free a communicator that has messages left, such as the bodies of messages
// that the program never received. The sender may be gone, so this does not wait: a receive that
// does not end at once leaks its buffer.
void discard_messages(MPI_Comm comm) {
  for (;;) {
    int found = 0;
    MPI_Message message = MPI_MESSAGE_NULL;
    MPI_Status status;
    check(HEAR_REAL(Improbe)(MPI_ANY_SOURCE, MPI_ANY_TAG, comm, &found, &message, &status));
    if (found == 0) return;
    int bytes = 0;
    int done = 0;
    MPI_Request request = MPI_REQUEST_NULL;
    PMPI_Get_count(&status, MPI_BYTE, &bytes);
    auto* scratch = new std::byte[bytes];
    check(HEAR_REAL(Imrecv)(scratch, bytes, MPI_BYTE, &message, &request));
    check(HEAR_REAL(Test)(&request, &done, MPI_STATUS_IGNORE));
    if (done != 0) delete[] scratch;
    if (done == 0) HEAR_REAL(Request_free)(&request);
  }
}

std::size_t size_of(MPI_Comm comm) {
  int size = 0;
  PMPI_Comm_size(comm, &size);
  return size;
}

}  // namespace

Transport::Transport(MPI_Comm private_comm, const Secret& new_secret, bool shared)
    : frame_comm(private_comm),
      body_comm(make_private(private_comm)),
      id(id_from(new_secret)),
      is_shared(shared),
      secret_(new_secret),
      largest_tag_(largest_tag(private_comm)),
      links_(size_of(private_comm)) {
  PMPI_Comm_rank(frame_comm, &own_rank_);
  if (options().trust_node) on_this_node_ = ranks_on_this_node(frame_comm, links_.size());
  // MPICH 4.0 crashes if it polls its network before any communicator has had a second rank.
  if (links_.size() > 1) start_polling(*this);
}

Transport::~Transport() {
  for (const std::atomic<Link*>& link : links_) delete link.load();
}

void Transport::close() {
  stop_polling(*this);
  for (Listener& listener : listeners_) {
    if (listener.request == MPI_REQUEST_NULL) continue;
    HEAR_REAL(Cancel)(&listener.request);
    HEAR_REAL(Wait)(&listener.request, MPI_STATUS_IGNORE);
  }
  matching.cancel_all();
  for (MPI_Comm* comm : {&frame_comm, &body_comm}) {
    if (links_.size() > 1) discard_messages(*comm);
    HEAR_REAL(Comm_free)(comm);
  }
}

// Two threads may each make a link, but only the one that is stored ever seals.
Link& Transport::make_link(int peer) {
  auto made = std::make_unique<Link>(*this, secret_, own_rank_, peer, !trusts(peer));
  Link* known = nullptr;
  return links_[peer].compare_exchange_strong(known, made.get()) ? *made.release() : *known;
}

int Transport::body_tag(std::uint64_t body_number) const {
  return static_cast<int>(body_number % static_cast<std::uint64_t>(largest_tag_));
}

void Transport::list_busy(Link& link) {
  const std::lock_guard lock(mutex_);
  busy_links_.push_back(&link);
  has_busy_links_ = true;
}

bool Transport::poll() {
  polls_.store(polls() + 1, std::memory_order_relaxed);
  const bool sent = has_busy_links_ && flush_busy_links();
  return take_frame() || sent;
}

// A link that stays busy lists itself again.
bool Transport::flush_busy_links() {
  std::unique_lock lock(mutex_);
  flushed_links_.swap(busy_links_);
  lock.unlock();
  bool happened = false;
  for (Link* link : flushed_links_) happened |= link->flush();
  flushed_links_.clear();
  lock.lock();
  has_busy_links_ = !busy_links_.empty();
  return happened;
}

// Posts receives for frames, and returns whether any is posted. A receive that has ended is posted
// again only in the next poll, so that the program can answer first. MPICH 5 can lose a message if
// one wildcard receive meets both shared memory and the network, so on MPICH a frame is received
// only once a probe has matched it.
bool Transport::listen() {
  for (; listeners_posted_ < frames_taken_ + listeners_.size(); ++listeners_posted_) {
    Listener& listener = listeners_[listeners_posted_ % listeners_.size()];
    if (kIsOpenMpi) {
      check(HEAR_REAL(Irecv)(listener.frame.data(), kMostFrameBytes, MPI_BYTE, MPI_ANY_SOURCE,
                             kFrameTag, frame_comm, &listener.request));
      continue;
    }
    int found = 0;
    MPI_Message message = MPI_MESSAGE_NULL;
    check(HEAR_REAL(Improbe)(MPI_ANY_SOURCE, kFrameTag, frame_comm, &found, &message,
                             MPI_STATUS_IGNORE));
    if (found == 0) break;
    check(HEAR_REAL(Imrecv)(listener.frame.data(), kMostFrameBytes, MPI_BYTE, &message,
                            &listener.request));
  }
  return listeners_posted_ > frames_taken_;
}

bool Transport::take_frame() {
  if (!listen()) return false;
  Listener& listener = listeners_[frames_taken_ % listeners_.size()];
  int arrived = 0;
  MPI_Status status;
  const int result = HEAR_REAL(Test)(&listener.request, &arrived, &status);
  int bytes = 0;  // stays 0 for a frame that is too long, which then fails authentication
  if (result == MPI_SUCCESS) {
    if (arrived == 0) return false;
    PMPI_Get_count(&status, MPI_BYTE, &bytes);
  } else if (int error_class = 0;
             PMPI_Error_class(result, &error_class), error_class != MPI_ERR_TRUNCATE) {
    check(result);
  }
  ++frames_taken_;
  if (static_cast<std::size_t>(status.MPI_SOURCE) >= links_.size())
    throw std::runtime_error("the MPI library names a sender that does not exist");
  deliver(link_to(status.MPI_SOURCE), std::span(listener.frame).first(bytes));
  return true;
}

void Transport::deliver(Link& from, std::span<std::byte> frame) {
  if (from.is_broken) return;
  std::optional<std::span<const std::byte>> rest = frame;
  if (from.is_sealed) rest = from.frames_in.open(frame);
  if (!rest || rest->empty()) return break_link(from);
  while (!rest->empty()) {
    const std::optional<Record> record = Record::parse(*rest);
    if (!record) return break_link(from);
    if (record->head.protocol == Protocol::request) {
      grant_request(from, record->body.library_tag);
    } else {
      matching.arrive(from, *record);
    }
    rest = rest->subspan(record->wire_bytes());
  }
}

void Transport::break_link(Link& link) {
  report_forgery(link);
  link.is_broken = true;
  matching.fail_receives_from(link);
  fail_offers_to(link);
}

}  // namespace hear::shim

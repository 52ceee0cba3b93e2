// The spy behind the shim changes what is on its way to rank 1. These need three ranks.
#include <algorithm>

#include "payload.hpp"
#include "preloads/spy.hpp"
#include "watched.hpp"

using namespace harness;

#define SPY(name) preloaded<decltype(name)>(#name)

namespace {

enum class Change { none, altered, replayed, reordered, truncated, redirected };
constexpr std::array kChanges{Change::none,      Change::altered,   Change::replayed,
                              Change::reordered, Change::truncated, Change::redirected};

// `second` is the victim. `other` is its counterpart for another rank or communicator.
void apply(Change change, Bytes& first, Bytes& second, const Bytes& other) {
  if (change == Change::altered) second[second.size() / 2] ^= 1;
  if (change == Change::replayed) second = first;
  if (change == Change::reordered) first.swap(second);
  if (change == Change::truncated) second.pop_back();
  if (change == Change::redirected) second = other;
}

bool holds_no_data(const Bytes& buffer) {
  return buffer.find_first_not_of(Bytes{kBlank, '\0'}) == Bytes::npos;
}

// Rank 0 sends two messages to each other rank. Among the packets for rank 1, `first` and `second`
// are changed.
void send_changed(MPI_Comm comm, int bytes, Change change, int first, int second) {
  std::vector<spy::Packet> packets;
  SPY(spy_capture)(&packets);
  for (const int to : {1, 2}) {
    for (const int tag : {0, 1}) send_payload(bytes, to, tag, comm);
  }
  SPY(spy_capture)(nullptr);
  for (const spy::Packet& packet : packets) {
    for (const int tag : {0, 1}) CHECK(packet.bytes.find(payload(16, tag)) == Bytes::npos);
  }
  apply(change, packets.at(first).bytes, packets.at(second).bytes,
        packets.at(packets.size() / 2 + second).bytes);
  std::vector<MPI_Request> requests(packets.size());
  for (std::size_t i = 0; i < packets.size(); ++i) SPY(spy_inject)(packets[i], &requests[i]);
  MPI_Waitall(static_cast<int>(requests.size()), requests.data(), MPI_STATUSES_IGNORE);
}

// The datatype has no gaps, but the shim cannot decrypt straight into it.
int receive_indirectly(Bytes& in, int tag, MPI_Comm comm) {
  MPI_Datatype type = MPI_DATATYPE_NULL;
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Type_vector(2, 50, 50, MPI_BYTE, &type);
  MPI_Type_commit(&type);
  MPI_Irecv(in.data(), static_cast<int>(in.size() / 100), type, 0, tag, comm, &request);
  MPI_Type_free(&type);
  return MPI_Wait(&request, MPI_STATUS_IGNORE);
}

// Packets `first` and `second` belong to the messages with these tags.
void tamper(int bytes, int first, int second, int first_tag, int second_tag) {
  for (const Change change : kChanges) {
    for (const bool directly : {true, false}) {
      const Watched watched;
      if (rank_in() == 0) send_changed(watched.comm, bytes, change, first, second);
      for (int tag = 0; tag < 2 && rank_in() > 0; ++tag) {
        Bytes in = blank(bytes);
        const int result =
            directly ? MPI_Recv(in.data(), bytes, MPI_BYTE, 0, tag, watched.comm, MPI_STATUS_IGNORE)
                     : receive_indirectly(in, tag, watched.comm);
        const bool hit = rank_in() == 1 && change != Change::none &&
                         (tag == second_tag || (tag == first_tag && change == Change::reordered));
        check(hit ? refused(result, MPI_ERR_OTHER) && holds_no_data(in)
                  : result == MPI_SUCCESS && in == payload(bytes, tag),
              "change " + std::to_string(static_cast<int>(change)) + ", message " +
                  std::to_string(tag));
      }
    }
  }
}

}  // namespace

// After a forged frame every receive from that rank fails, on any communicator. So a job can test
// only the one change that CHANGE numbers.
CASE(tampered_frames) {
  const Change change = kChanges.at(static_cast<std::size_t>(parameter("CHANGE", 1)));
  const Watched watched;
  const Watched other;
  if (rank_in() == 0) send_changed(watched.comm, 100, change, 0, 1);
  for (int tag = 0; tag < 2 && rank_in() > 0; ++tag) {
    Bytes in = blank(100);
    const int result = MPI_Recv(in.data(), 100, MPI_BYTE, 0, tag, watched.comm, MPI_STATUS_IGNORE);
    const bool hit = rank_in() == 1 && (tag == 1 || change == Change::reordered);
    CHECK(hit ? refused(result, MPI_ERR_OTHER) && holds_no_data(in)
              : result == MPI_SUCCESS && in == payload(100, tag));
  }
  if (rank_in() == 2) send_payload(100, 1, 0, other.comm);
  if (rank_in() != 1) return;
  CHECK(receives_payload(100, 2, 0, other.comm));
  for (const int source : {0, MPI_ANY_SOURCE}) {
    CHECK(refused(MPI_Recv(nullptr, 0, MPI_BYTE, source, 0, other.comm, MPI_STATUS_IGNORE),
                  MPI_ERR_OTHER));
  }
}

CASE(tampered_bodies) {
  tamper(20'000, 1, 3, 0, 1);
}

// The first chunk is intact, and must not stay in the buffer either.
CASE(tampered_chunks) {
  tamper(300'000, 2, 3, 0, 0);
}

// Seeded data for messages, and the check of a status.
#pragma once

#include <array>
#include <random>
#include <string>

#include "harness.hpp"

namespace harness {

using Bytes = std::string;

// Either side of where a message leaves its frame and where it is chopped, and many chunks.
inline constexpr std::array kSizes{0, 1, 3952, 3953, 4040, 70'001, 262'144, 262'145, 700'003};
// One size for each way to travel.
inline constexpr std::array kFewSizes{24, 30'000, 600'000};
inline constexpr char kBlank = '.';

// Up to 1 MiB of letters, which differ from seed to seed.
inline Bytes payload(std::size_t bytes, int seed) {
  constexpr std::size_t kStarts = 65'521;
  static const Bytes kPool = [] {
    std::minstd_rand random(1);
    Bytes pool((std::size_t{1} << 20) + kStarts, ' ');
    for (char& letter : pool) letter = static_cast<char>('a' + random() % 26);
    return pool;
  }();
  return kPool.substr(static_cast<std::size_t>(seed) * 31 % kStarts, bytes);
}

inline Bytes blank(std::size_t bytes) {
  Bytes made;
  made.resize(bytes, kBlank);
  return made;
}

inline bool describes(const MPI_Status& status, int source, int tag, int bytes) {
  int count = -1;
  int cancelled = -1;
  MPI_Get_count(&status, MPI_BYTE, &count);
  MPI_Test_cancelled(&status, &cancelled);
  return status.MPI_SOURCE == source && status.MPI_TAG == tag && count == bytes && cancelled == 0;
}

// The tag is the seed.
inline void send_payload(int bytes, int to, int tag, MPI_Comm comm = MPI_COMM_WORLD) {
  MPI_Send(payload(bytes, tag).data(), bytes, MPI_BYTE, to, tag, comm);
}

inline bool receives_payload(int bytes, int from, int tag, MPI_Comm comm = MPI_COMM_WORLD) {
  Bytes data = blank(bytes + 3);
  MPI_Status status;
  MPI_Recv(data.data(), bytes + 3, MPI_BYTE, from, tag, comm, &status);
  return data == payload(bytes, tag) + blank(3) && describes(status, from, tag, bytes);
}

inline int next_rank(MPI_Comm comm = MPI_COMM_WORLD) {
  return (rank_in(comm) + 1) % size_of(comm);
}

inline int previous_rank(MPI_Comm comm = MPI_COMM_WORLD) {
  return (rank_in(comm) + size_of(comm) - 1) % size_of(comm);
}

}  // namespace harness

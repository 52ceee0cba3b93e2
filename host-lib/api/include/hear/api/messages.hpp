// Sealed point-to-point messages on ordered channels. A refused argument uses up no sequence
// number; a message that fails authentication does.
#pragma once

#include "hear/api/member.hpp"

namespace hear::api {

// The room that opening needs. It is zero for a size that no message has, which then fails to open.
std::size_t room_to_open(std::size_t sealed_bytes);
constexpr std::size_t room_to_open_segment(std::size_t sealed_bytes) {
  return sealed_bytes < kSealTagBytes ? 0 : sealed_bytes - kSealTagBytes;
}

void seal(Member& member, std::uint32_t receiver, std::uint64_t tag, In message, Out out);
void open(Member& member, std::uint32_t sender, std::uint64_t tag, In sealed, Out out);

// A message of more than one segment, in one direction.
class MessageStream {
 public:
  static std::unique_ptr<MessageStream> to(std::shared_ptr<Member> member, std::uint32_t receiver,
                                           std::uint64_t tag, Out header);
  static std::unique_ptr<MessageStream> from(std::shared_ptr<Member> member, std::uint32_t sender,
                                             std::uint64_t tag, In header);

  void seal(In segment, bool last, Out out);
  void open(In sealed_segment, bool last, Out out);

 private:
  MessageStream(std::shared_ptr<Member> member, Stream stream);

  std::shared_ptr<Member> member_;
  std::mutex mutex_;
  Stream stream_;
};

}  // namespace hear::api

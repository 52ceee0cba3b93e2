// Sealed point-to-point messages on ordered channels. A call that is refused for a bad argument
// does not consume a sequence number. A message that fails authentication does consume one.
#pragma once

#include "hear/api/member.hpp"

namespace hear::api {

// The output bytes that `open` needs. The result is zero if no sealed message has this size, and
// `open` then fails.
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

#include "hear/api/messages.hpp"

#include <utility>

namespace hear::api {

std::size_t room_to_open(std::size_t sealed_bytes) {
  try {
    return opened_size(sealed_bytes);
  } catch (const Error&) {
    return 0;
  }
}

void seal(Member& member, std::uint32_t receiver, std::uint64_t tag, In message, Out out) {
  Sealer& sealer = member.communicator().sealer();
  require_apart(message, room_for(sealed_size(message.size()), out));
  sealer.seal(sealer.next_to(receiver, tag), message, out.data());
}

void open(Member& member, std::uint32_t sender, std::uint64_t tag, In sealed, Out out) {
  Sealer& sealer = member.communicator().sealer();
  require_apart(sealed, room_for(room_to_open(sealed.size()), out));
  sealer.open(sealer.next_from(sender, tag), sealed, out.data());
}

MessageStream::MessageStream(std::shared_ptr<Member> member, Stream stream)
    : member_(std::move(member)), stream_(std::move(stream)) {}

std::unique_ptr<MessageStream> MessageStream::to(std::shared_ptr<Member> member,
                                                 std::uint32_t receiver, std::uint64_t tag,
                                                 Out header) {
  Sealer& sealer = member->communicator().sealer();
  header = room_for(kSealHeaderBytes, header);
  Stream stream = sealer.begin_sealing(sealer.next_to(receiver, tag), header.data());
  return std::unique_ptr<MessageStream>(new MessageStream(std::move(member), std::move(stream)));
}

std::unique_ptr<MessageStream> MessageStream::from(std::shared_ptr<Member> member,
                                                   std::uint32_t sender, std::uint64_t tag,
                                                   In header) {
  Sealer& sealer = member->communicator().sealer();
  require_bytes("header", header.size(), kSealHeaderBytes);
  Stream stream = sealer.begin_opening(sealer.next_from(sender, tag), header.data());
  return std::unique_ptr<MessageStream>(new MessageStream(std::move(member), std::move(stream)));
}

void MessageStream::seal(In segment, bool last, Out out) {
  member_->communicator().require_usable();
  require_apart(segment, room_for(segment.size() + kSealTagBytes, out));
  const std::lock_guard lock(mutex_);
  stream_.seal(segment, last, out.data());
}

void MessageStream::open(In sealed_segment, bool last, Out out) {
  member_->communicator().require_usable();
  require_apart(sealed_segment, room_for(room_to_open_segment(sealed_segment.size()), out));
  const std::lock_guard lock(mutex_);
  stream_.open(sealed_segment, last, out.data());
}

}  // namespace hear::api

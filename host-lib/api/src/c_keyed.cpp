// The C API's keyed half: communicators, calls and sealed messages.
#include <algorithm>

#include "c_boundary.hpp"

using namespace hear;
using namespace hear::api;

static_assert(HEAR_NONCE_BYTES == kNonceBytes && HEAR_MIN_SECRET_BYTES == kMinSecretBytes);
static_assert(HEAR_MERGER_BYTES == kMergerBytes);
static_assert(HEAR_HEADER_BYTES == kSealHeaderBytes && HEAR_TAG_BYTES == kSealTagBytes &&
              HEAR_SEGMENT_BYTES == kSealSegmentBytes);

hear_status hear_comm_create_local(uint32_t ranks, hear_comm** comms) {
  return guarded([&] {
    required("comms", comms);
    const auto members = Member::local(ranks);
    std::vector<std::unique_ptr<hear_comm>> made(ranks);
    for (uint32_t rank = 0; rank < ranks; ++rank) {
      made[rank] = std::make_unique<hear_comm>(hear_comm{members[rank]});
    }
    for (uint32_t rank = 0; rank < ranks; ++rank) comms[rank] = made[rank].release();
  });
}

hear_status hear_comm_create(uint32_t rank, uint32_t ranks, void* nonce, hear_comm** comm) {
  return guarded([&] {
    hear_comm*& handle = required("comm", comm);
    const Out out = output("nonce", nonce, kNonceBytes);
    handle = new hear_comm{std::make_shared<Member>(rank, ranks)};
    std::ranges::copy(handle->member->nonce(), out.begin());
  });
}

hear_status hear_comm_connect(hear_comm* comm, const void* secret, size_t secret_bytes,
                              const void* nonces, size_t nonces_bytes) {
  return guarded([&] {
    required("comm", comm)
        .member->connect(input("secret", secret, secret_bytes),
                         input("nonces", nonces, nonces_bytes));
  });
}

void hear_comm_free(hear_comm* comm) {
  delete comm;
}

hear_status hear_call_start(hear_comm* comm, const hear_plan* plan, hear_call** call) {
  return guarded([&] {
    hear_call*& handle = required("call", call);
    handle = new hear_call{{required("comm", comm).member, required("plan", plan).plan}};
  });
}

hear_status hear_call_next(hear_call* call, const hear_plan* plan) {
  return guarded([&] {
    Reduction& reduction = required("call", call).reduction;
    reduction.restart(plan != nullptr ? plan->plan : reduction.plan());
  });
}

void hear_call_free(hear_call* call) {
  delete call;
}

hear_status hear_encrypt(hear_call* call, size_t round, size_t offset, size_t count,
                         hear_dtype dtype, const void* in, void* out, size_t out_bytes) {
  return guarded([&] {
    required("call", call)
        .reduction.encrypt({round, offset, count}, to_dtype(dtype),
                           static_cast<const std::byte*>(in), output("out", out, out_bytes));
  });
}

hear_status hear_merge(hear_call* call, size_t round, size_t offset, size_t count,
                       const hear_part* parts, size_t part_count, void* out, size_t out_bytes) {
  return guarded([&] {
    Reduction& reduction = required("call", call).reduction;
    require_buffer("parts", parts, part_count);
    if (part_count > reduction.everyone().count()) refuse("parts: there are more than ranks");
    std::vector<Part> checked;
    checked.reserve(part_count);
    for (const hear_part& part : std::span(parts, part_count)) {
      checked.push_back({{part.contributors.first, part.contributors.last},
                         input("parts", part.data, part.bytes)});
    }
    reduction.merge({round, offset, count}, checked, output("out", out, out_bytes));
  });
}

hear_status hear_decrypt(hear_call* call, size_t round, size_t offset, size_t count,
                         const hear_contributors* contributors, const void* in, size_t in_bytes,
                         hear_dtype dtype, void* out, size_t out_bytes) {
  return guarded([&] {
    Reduction& reduction = required("call", call).reduction;
    const Contributors ranks = contributors != nullptr
                                   ? Contributors{contributors->first, contributors->last}
                                   : reduction.everyone();
    const bool last = round + 1 == reduction.plan().rounds();
    reduction.decrypt({round, offset, count}, ranks, input("in", in, in_bytes), to_dtype(dtype),
                      last ? output("out", out, out_bytes) : Out{});
  });
}

size_t hear_sealed_size(size_t message_bytes) {
  return sealed_size(message_bytes);
}

hear_status hear_opened_size(size_t sealed_bytes, size_t* message_bytes) {
  return guarded([&] { required("message_bytes", message_bytes) = opened_size(sealed_bytes); });
}

hear_status hear_seal(hear_comm* comm, uint32_t receiver, uint64_t tag, const void* in,
                      size_t in_bytes, void* out, size_t out_bytes) {
  return guarded([&] {
    api::seal(*required("comm", comm).member, receiver, tag, input("in", in, in_bytes),
              output("out", out, out_bytes));
  });
}

hear_status hear_open(hear_comm* comm, uint32_t sender, uint64_t tag, const void* in,
                      size_t in_bytes, void* out, size_t out_bytes) {
  return guarded([&] {
    api::open(*required("comm", comm).member, sender, tag, input("in", in, in_bytes),
              output("out", out, out_bytes));
  });
}

hear_status hear_seal_begin(hear_comm* comm, uint32_t receiver, uint64_t tag, void* header,
                            hear_stream** stream) {
  return guarded([&] {
    hear_stream*& handle = required("stream", stream);
    handle = new hear_stream{MessageStream::to(required("comm", comm).member, receiver, tag,
                                               output("header", header, kSealHeaderBytes))};
  });
}

hear_status hear_open_begin(hear_comm* comm, uint32_t sender, uint64_t tag, const void* header,
                            hear_stream** stream) {
  return guarded([&] {
    hear_stream*& handle = required("stream", stream);
    handle = new hear_stream{MessageStream::from(required("comm", comm).member, sender, tag,
                                                 input("header", header, kSealHeaderBytes))};
  });
}

hear_status hear_seal_segment(hear_stream* stream, const void* in, size_t in_bytes, int last,
                              void* out, size_t out_bytes) {
  return guarded([&] {
    required("stream", stream)
        .stream->seal(input("in", in, in_bytes), last != 0, output("out", out, out_bytes));
  });
}

hear_status hear_open_segment(hear_stream* stream, const void* in, size_t in_bytes, int last,
                              void* out, size_t out_bytes) {
  return guarded([&] {
    required("stream", stream)
        .stream->open(input("in", in, in_bytes), last != 0, output("out", out, out_bytes));
  });
}

void hear_stream_free(hear_stream* stream) {
  delete stream;
}

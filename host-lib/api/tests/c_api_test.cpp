// What only a C caller can do. The Python tests cover the schemes through the same layer.
#include <gtest/gtest.h>

#include <array>
#include <cstddef>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "allocations.hpp"
#include "hear/hear.h"

#define OK(call) ASSERT_EQ(call, HEAR_OK) << hear_last_message()
#define REFUSED(call) EXPECT_EQ(call, HEAR_ERROR_ARGUMENT)

namespace {

using Bytes = std::vector<unsigned char>;
using Ints = std::array<int32_t, 4>;

hear_options with_scheme(const char* scheme) {
  hear_options options = HEAR_OPTIONS_INIT;
  options.scheme = scheme;
  return options;
}

// Two ranks, with a call each on four elements.
struct Pair {
  explicit Pair(hear_dtype dtype = HEAR_INT32, hear_options options = with_scheme(nullptr)) {
    EXPECT_EQ(hear_plan_create(dtype, HEAR_SUM, 2, 4, &options, &plan), HEAR_OK);
    EXPECT_EQ(hear_comm_create_local(2, comms), HEAR_OK);
    for (int rank : {0, 1}) EXPECT_EQ(hear_call_start(comms[rank], plan, &calls[rank]), HEAR_OK);
  }
  ~Pair() {
    for (hear_comm* comm : comms) hear_comm_free(comm);
    hear_plan_free(plan);
    for (hear_call* call : calls) hear_call_free(call);
  }
  hear_plan* plan = nullptr;
  hear_comm* comms[2] = {};
  hear_call* calls[2] = {};
};

TEST(CApi, CallsOutliveTheirPlanAndKeysAndWorkInPlace) {
  Pair pair;
  hear_plane_info plane;
  OK(hear_plan_plane(pair.plan, 0, 0, 4, &plane));
  EXPECT_TRUE(plane.lane_op == HEAR_LANE_ADD && plane.lane_bits == 32 && plane.lanes == 4);
  hear_plan_free(std::exchange(pair.plan, nullptr));
  for (hear_comm*& comm : pair.comms) hear_comm_free(std::exchange(comm, nullptr));

  std::array<uint32_t, 4> data[2] = {{1, 2, 3, 4}, {10, 20, 30, 40}};
  for (int rank : {0, 1}) {
    OK(hear_call_next(pair.calls[rank], nullptr));
    OK(hear_encrypt(pair.calls[rank], 0, 0, 4, HEAR_INT32, &data[rank], &data[rank], 16));
  }
  EXPECT_NE(data[0], (std::array<uint32_t, 4>{1, 2, 3, 4}));
  for (int i = 0; i < 4; ++i) data[0][i] += data[1][i];
  OK(hear_decrypt(pair.calls[1], 0, 0, 4, nullptr, &data[0], 16, HEAR_INT32, &data[0], 16));
  EXPECT_EQ(data[0], (std::array<uint32_t, 4>{11, 22, 33, 44}));
}

TEST(CApi, MisuseWritesNothingAndUsesUpNothing) {
  for (const char* scheme : {"masked", "sealed"}) {
    Pair pair(HEAR_INT32, with_scheme(scheme));
    hear_call* call = pair.calls[0];
    const Ints in{1, 2, 3, 4};
    Bytes out(128, 7);
    REFUSED(hear_encrypt(nullptr, 0, 0, 4, HEAR_INT32, &in, out.data(), 128));
    REFUSED(hear_encrypt(call, 0, 0, 4, HEAR_INT32, nullptr, out.data(), 128));
    REFUSED(hear_encrypt(call, 0, 0, 4, HEAR_INT32, &in, nullptr, 128));
    REFUSED(hear_encrypt(call, 0, 0, 4, HEAR_FLOAT32, &in, out.data(), 128));
    REFUSED(hear_encrypt(call, 0, 0, 4, 99, &in, out.data(), 128));
    REFUSED(hear_encrypt(call, 1, 0, 4, HEAR_INT32, &in, out.data(), 128));
    REFUSED(hear_encrypt(call, 0, 1, 4, HEAR_INT32, &in, out.data(), 128));
    REFUSED(hear_encrypt(call, 0, SIZE_MAX, 2, HEAR_INT32, &in, out.data(), 128));
    REFUSED(hear_encrypt(call, 0, 0, 4, HEAR_INT32, &in, out.data(), 15));
    REFUSED(hear_encrypt(call, 0, 0, 4, HEAR_INT32, &out[4], out.data(), 128));
    REFUSED(hear_combine(pair.plan, 0, 4, out.data(), &out[8], 16));

    Bytes wire(128);
    hear_round_info round;
    OK(hear_plan_round(pair.plan, 0, 4, &round));
    OK(hear_encrypt(call, 0, 0, 4, HEAR_INT32, &in, wire.data(), 128));
    EXPECT_EQ(hear_encrypt(call, 0, 3, 1, HEAR_INT32, &in, out.data(), 128), HEAR_ERROR_REUSE);
    const hear_contributors own{0, 0};
    const hear_contributors beyond{2, 2};
    const size_t bytes = round.bytes;
    REFUSED(hear_decrypt(call, 0, 0, 4, &beyond, wire.data(), bytes, HEAR_INT32, out.data(), 16));
    REFUSED(hear_decrypt(call, 0, 0, 4, &own, wire.data(), bytes - 1, HEAR_INT32, out.data(), 16));
    REFUSED(hear_decrypt(call, 0, 0, 4, &own, wire.data(), bytes, HEAR_UINT32, out.data(), 16));
    REFUSED(hear_decrypt(call, 0, 0, 4, &own, wire.data(), bytes, HEAR_INT32, out.data(), 15));
    REFUSED(hear_decrypt(call, 0, 0, 4, &own, wire.data(), bytes, HEAR_INT32, &wire[4], 16));
    EXPECT_EQ(out, Bytes(128, 7));
    Ints back{};
    OK(hear_decrypt(call, 0, 0, 4, &own, wire.data(), bytes, HEAR_INT32, &back, 16));
    EXPECT_EQ(back, in);
  }
}

TEST(CApi, EachCallNeedsItsOwnFirstRound) {
  Pair pair(HEAR_FLOAT32, with_scheme("aligned"));
  const float in[4] = {1, 2, 3, 4};
  const hear_contributors own{0, 0};
  hear_call* call = pair.calls[0];
  Bytes wire(64);
  hear_round_info round;
  OK(hear_plan_round(pair.plan, 0, 4, &round));
  EXPECT_TRUE(round.sealed && round.planes == 0);
  for (int repeat = 0; repeat < 2; ++repeat) {
    REFUSED(hear_encrypt(call, 1, 0, 4, HEAR_FLOAT32, in, wire.data(), 64));
    OK(hear_encrypt(call, 0, 0, 4, HEAR_FLOAT32, in, wire.data(), 64));
    OK(hear_decrypt(call, 0, 0, 4, &own, wire.data(), round.bytes, HEAR_FLOAT32, nullptr, 0));
    OK(hear_encrypt(call, 1, 0, 4, HEAR_FLOAT32, in, wire.data(), 64));
    OK(hear_call_next(call, nullptr));
  }
}

TEST(CApi, SmallCallsDoNotAllocate) {
  for (const std::string scheme : {"masked", "fixed", "exact", "hfp", "hfp-log"}) {
    const hear_dtype dtype = scheme == "masked" ? HEAR_INT32 : HEAR_FLOAT32;
    hear_options options = with_scheme(scheme.c_str());
    options.verify = scheme == "exact";
    const size_t at_first = allocations();
    Pair pair(dtype, options);
    ASSERT_GT(allocations(), at_first) << "the library's allocations are not being counted";
    const float in[4] = {1, 2, 3, 4};
    float out[4];
    unsigned char wire[2][2048];
    hear_round_info round;
    const size_t before = allocations();
    OK(hear_plan_round(pair.plan, 0, 4, &round));
    for (int rank : {0, 1}) {
      OK(hear_call_next(pair.calls[rank], pair.plan));
      OK(hear_encrypt(pair.calls[rank], 0, 0, 4, dtype, in, wire[rank], sizeof(wire[rank])));
    }
    OK(hear_combine(pair.plan, 0, 4, wire[0], wire[1], round.bytes));
    OK(hear_decrypt(pair.calls[0], 0, 0, 4, nullptr, wire[0], round.bytes, dtype, out, 16));
    EXPECT_EQ(allocations(), before) << scheme;
  }
}

TEST(CApi, OptionsReachThePlanAndCanGrow) {
  struct {
    hear_options known = with_scheme("hfp");
    size_t later = 0;
  } newer;
  newer.known.struct_bytes = sizeof(newer);
  newer.known.gamma = 2;
  newer.known.min_magnitude = 0.5;
  newer.known.max_magnitude = 8;
  hear_plan* plan = nullptr;
  OK(hear_plan_create(HEAR_FLOAT32, HEAR_SUM, 2, 8, &newer.known, &plan));
  hear_plan_info info;
  hear_plane_info plane;
  OK(hear_plan_describe(plan, &info));
  OK(hear_plan_plane(plan, 0, 0, 8, &plane));
  EXPECT_STREQ(info.scheme, "hfp");
  EXPECT_STRNE(info.leak, "nothing");
  EXPECT_TRUE(info.min_magnitude == 0.5 && info.max_magnitude == 8);
  EXPECT_TRUE(plane.lane_op == HEAR_LANE_HFP_ADD && plane.lane_bits == 34 && plane.bytes == 34);
  REFUSED(hear_plan_plane(plan, 0, 1, 8, &plane));
  hear_plan_free(std::exchange(plan, nullptr));

  newer.later = 1;
  REFUSED(hear_plan_create(HEAR_FLOAT32, HEAR_SUM, 2, 8, &newer.known, &plan));
  for (const hear_options& options : {hear_options{}, with_scheme("plain"), with_scheme("hpf")}) {
    REFUSED(hear_plan_create(HEAR_FLOAT32, HEAR_SUM, 2, 8, &options, &plan));
  }
  REFUSED(hear_plan_create(HEAR_FLOAT32, -1, 2, 8, nullptr, &plan));
  EXPECT_EQ(plan, nullptr);
}

TEST(CApi, OptionsOfTheFirstVersionEndBeforeTheScaleBlock) {
  static_assert(offsetof(hear_options, scale_block) == 72);
  hear_options options = with_scheme("scaled");
  options.scale_block = 2;
  for (const auto& [struct_bytes, expected] : {std::pair{sizeof(options), 2}, {72, 256}}) {
    options.struct_bytes = struct_bytes;
    const Pair pair(HEAR_FLOAT32, options);
    size_t block = 0;
    OK(hear_plan_scale_block(pair.plan, &block));
    EXPECT_EQ(block, expected);
  }
}

TEST(CApi, EachScaledCallHoldsItsValuesToItsOwnFirstRound) {
  Pair pair(HEAR_FLOAT32, with_scheme("scaled"));
  hear_call* call = pair.calls[0];
  const hear_contributors own{0, 0};
  hear_round_info scales;
  OK(hear_plan_round(pair.plan, 0, 4, &scales));
  Bytes wire(scales.bytes);
  for (const float largest : {100.0F, 4.0F}) {
    using Floats = std::array<float, 4>;
    const Floats values{1, -2, 3, largest};
    const Floats larger{1, -2, 3, 2 * largest};
    OK(hear_encrypt(call, 0, 0, 4, HEAR_FLOAT32, &values, wire.data(), wire.size()));
    OK(hear_decrypt(call, 0, 0, 4, &own, wire.data(), wire.size(), HEAR_FLOAT32, nullptr, 0));
    Floats data = values;
    REFUSED(hear_encrypt(call, 1, 0, 4, HEAR_FLOAT32, nullptr, &data, 16));
    EXPECT_EQ(hear_encrypt(call, 1, 0, 4, HEAR_FLOAT32, &larger, &data, 16), HEAR_ERROR_VALUE);
    OK(hear_encrypt(call, 1, 0, 4, HEAR_FLOAT32, &data, &data, 16));
    OK(hear_decrypt(call, 1, 0, 4, &own, &data, 16, HEAR_FLOAT32, &data, 16));
    EXPECT_EQ(data, values);
    OK(hear_call_next(call, nullptr));
  }
}

TEST(CApi, MergingChecksItsPartsAndWorksInPlace) {
  for (const char* scheme : {"masked", "sealed"}) {
    Pair pair(HEAR_INT32, with_scheme(scheme));
    hear_round_info round;
    OK(hear_plan_round(pair.plan, 0, 4, &round));
    const size_t own = round.bytes;
    const size_t merged = own + (round.sealed ? HEAR_MERGER_BYTES : 0);
    const Ints in[2] = {{1, 2, 3, 4}, {10, 20, 30, 40}};
    Bytes wire(2 * own);
    for (int rank : {0, 1}) {
      OK(hear_encrypt(pair.calls[rank], 0, 0, 4, HEAR_INT32, &in[rank], &wire[rank * own], own));
    }
    const hear_part first{{0, 0}, wire.data(), own};
    const hear_part second{{1, 1}, &wire[own], own};
    const auto merge = [&](const std::vector<hear_part>& parts, size_t room) {
      return hear_merge(pair.calls[1], 0, 0, 4, parts.data(), parts.size(), wire.data(), room);
    };
    const Bytes before = wire;
    REFUSED(merge({}, merged));
    REFUSED(merge({second, first}, merged));
    REFUSED(merge({first, first}, merged));
    REFUSED(merge({first, second}, merged - 1));
    REFUSED(merge({first, {{1, 2}, &wire[own], own}}, merged));
    REFUSED(merge({first, {{1, 1}, &wire[own], own - 1}}, merged));
    REFUSED(merge({first, {{1, 1}, nullptr, own}}, merged));
    REFUSED(hear_merge(pair.calls[1], 0, 0, 4, nullptr, 1, wire.data(), merged));
    REFUSED(hear_merge(pair.calls[1], 1, 0, 4, &first, 1, wire.data(), merged));
    EXPECT_EQ(wire, before);

    OK(merge({first, second}, merged));
    Ints sum{};
    OK(hear_decrypt(pair.calls[0], 0, 0, 4, nullptr, wire.data(), merged, HEAR_INT32, &sum, 16));
    EXPECT_EQ(sum, (Ints{11, 22, 33, 44}));
  }
}

TEST(CApi, EachThreadHasItsOwnMessage) {
  REFUSED(hear_comm_create_local(1, nullptr));
  std::thread([] {
    EXPECT_STREQ(hear_last_message(), "");
    REFUSED(hear_call_next(nullptr, nullptr));
  }).join();
  EXPECT_STREQ(hear_last_message(), "comms: it is null");
  EXPECT_STREQ(hear_status_name(HEAR_ERROR_REUSE), "HEAR_ERROR_REUSE");
}

TEST(CApi, ConnectedRanksExchangeSealedMessages) {
  const char secret[] = "0123456789abcdef";
  unsigned char nonces[2][HEAR_NONCE_BYTES];
  hear_comm* comms[2];
  for (uint32_t rank : {0, 1}) OK(hear_comm_create(rank, 2, nonces[rank], &comms[rank]));
  REFUSED(hear_comm_connect(comms[0], secret, 15, nonces, sizeof(nonces)));
  for (hear_comm* comm : comms) OK(hear_comm_connect(comm, secret, 16, nonces, sizeof(nonces)));
  EXPECT_EQ(hear_comm_connect(comms[0], secret, 16, nonces, sizeof(nonces)), HEAR_ERROR_REUSE);

  constexpr size_t kFull = HEAR_SEGMENT_BYTES;
  constexpr size_t kSealed = kFull + HEAR_TAG_BYTES;
  const Bytes message(kFull + 5, 42);
  Bytes sealed(hear_sealed_size(message.size()));
  Bytes opened(message.size());
  unsigned char* body = &sealed[HEAR_HEADER_BYTES];
  size_t size = 0;
  OK(hear_opened_size(sealed.size(), &size));
  EXPECT_EQ(size, message.size());

  hear_stream* stream = nullptr;
  OK(hear_seal_begin(comms[0], 1, 9, sealed.data(), &stream));
  OK(hear_seal_segment(stream, message.data(), kFull, 0, body, kSealed));
  OK(hear_seal_segment(stream, &message[kFull], 5, 1, body + kSealed, 21));
  hear_stream_free(stream);
  REFUSED(hear_open(comms[1], 0, 9, sealed.data(), sealed.size(), opened.data(), size - 1));
  OK(hear_open(comms[1], 0, 9, sealed.data(), sealed.size(), opened.data(), size));
  EXPECT_EQ(opened, message);
  EXPECT_EQ(hear_open(comms[1], 0, 9, sealed.data(), sealed.size(), opened.data(), size),
            HEAR_ERROR_AUTHENTICATION);
  EXPECT_EQ(opened, Bytes(size));

  OK(hear_seal(comms[1], 0, 9, message.data(), size, sealed.data(), sealed.size()));
  OK(hear_open_begin(comms[0], 1, 9, sealed.data(), &stream));
  for (hear_comm* comm : comms) hear_comm_free(comm);
  REFUSED(hear_seal_segment(stream, message.data(), kFull, 0, body, kSealed));
  OK(hear_open_segment(stream, body, kSealed, 0, opened.data(), kFull));
  OK(hear_open_segment(stream, body + kSealed, 21, 1, &opened[kFull], 5));
  hear_stream_free(stream);
  EXPECT_EQ(opened, message);
}

}  // namespace

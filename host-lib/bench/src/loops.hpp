// The work that is timed. Each function sets up its buffers and returns the loop over them.
#pragma once

#include <cstddef>
#include <memory>

#include "gcm/engine.hpp"
#include "hear/bench.hpp"
#include "hear/scheme.hpp"

namespace hear::bench {

template <typename State, typename Step>
Loop repeat(std::shared_ptr<State> state, Step step) {
  return [state = std::move(state), step](std::size_t iterations) {
    for (std::size_t i = 0; i < iterations; ++i) step(*state);
  };
}

// All of the scheme's rounds, without the sealing of a sealed one. Each iteration starts a call.
Loop encrypt_loop(const Request& request, std::size_t plain_bytes);
Loop decrypt_loop(const Request& request, std::size_t plain_bytes);
Loop round_trip_loop(const Request& request, std::size_t plain_bytes);

// The lane operation of a float sum in one round.
Loop add_loop(const Request& request, std::size_t plain_bytes);

// One hop of the scheme's first round, which is sealed: contribute, seal, open and conclude.
Loop sealed_round_loop(const Request& request, std::size_t plain_bytes);

// A message of the values themselves.
Loop seal_loop(const Request& request, std::size_t plain_bytes);
Loop open_loop(const Request& request, std::size_t plain_bytes);
Loop seal_and_open_loop(const Request& request, std::size_t plain_bytes);

// AES-128-GCM without a message's header, context and segments. `gcm_new_key_loop` sets a key
// before each seal.
Loop gcm_seal_loop(GcmFactory make, std::size_t plain_bytes);
Loop gcm_open_loop(GcmFactory make, std::size_t plain_bytes);
Loop gcm_new_key_loop(GcmFactory make, std::size_t plain_bytes);

// Generates one stream of pad. Its speed is an upper bound for every scheme.
Loop pad_loop(std::size_t plain_bytes);

// The masked int32 sum with pads from SHA-1, as in Figure 5 of the HEAR paper.
Loop sha1_encrypt_loop(std::size_t plain_bytes);
Loop sha1_decrypt_loop(std::size_t plain_bytes);

Loop aes_ctr_loop(std::size_t plain_bytes);

}  // namespace hear::bench

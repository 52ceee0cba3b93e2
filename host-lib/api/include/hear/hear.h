// The C API of hearsim: encrypt on each rank, combine without keys, decrypt. For C99 and C++.
//
// Buffers need no alignment, and may be null only when they are empty. `out_bytes` is the room at
// `out`; every other length is exact. A function that fails writes nothing, unless it says so.
// Handles may be freed in any order, and freeing null does nothing.
#ifndef HEAR_HEAR_H
#define HEAR_HEAR_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

// Status

typedef int hear_status;
enum {
  HEAR_OK,
  HEAR_ERROR_ARGUMENT,        // A parameter, range or buffer is wrong.
  HEAR_ERROR_VALUE,           // The scheme cannot hold one of the values.
  HEAR_ERROR_REUSE,           // The request would use a pad or a key twice.
  HEAR_ERROR_AUTHENTICATION,  // A tag did not match, now or earlier under this key.
  HEAR_ERROR_EXHAUSTED,       // The key has no call numbers or nonces left.
  HEAR_ERROR_SYSTEM,          // OpenSSL or the CPU failed.
  HEAR_ERROR_MEMORY
};

const char* hear_version(void);
// The constant's name, such as "HEAR_ERROR_REUSE". Never null.
const char* hear_status_name(hear_status status);
// The cause and remedy of this thread's latest failure, valid until the thread's next failure.
// Never null.
const char* hear_last_message(void);

// Keys

// One rank's key and call counter. Safe from any number of threads; unusable in a forked child.
typedef struct hear_comm hear_comm;

enum { HEAR_NONCE_BYTES = 32, HEAR_MIN_SECRET_BYTES = 16 };

// For ranks in one process: draws a fresh key and writes `ranks` handles to `comms`.
hear_status hear_comm_create_local(uint32_t ranks, hear_comm** comms);

// For ranks in separate processes: makes a communicator that has no key yet, and writes its
// public nonce, HEAR_NONCE_BYTES long, to `nonce`.
hear_status hear_comm_create(uint32_t rank, uint32_t ranks, void* nonce, hear_comm** comm);
// Derives the key, once. `secret` is unguessable, shared by all ranks, and at least
// HEAR_MIN_SECRET_BYTES long. `nonces` holds every rank's nonce in rank order.
hear_status hear_comm_connect(hear_comm* comm, const void* secret, size_t secret_bytes,
                              const void* nonces, size_t nonces_bytes);
void hear_comm_free(hear_comm* comm);

// Plans

// How one kind of reduction is encrypted. It holds no key and never changes.
typedef struct hear_plan hear_plan;

typedef int hear_dtype;
enum {
  HEAR_BOOL,
  HEAR_INT8,
  HEAR_UINT8,
  HEAR_INT16,
  HEAR_UINT16,
  HEAR_INT32,
  HEAR_UINT32,
  HEAR_INT64,
  HEAR_UINT64,
  HEAR_FLOAT16,
  HEAR_BFLOAT16,
  HEAR_FLOAT32,
  HEAR_FLOAT64,
  HEAR_COMPLEX64,
  HEAR_COMPLEX128
};

typedef int hear_op;
enum {
  HEAR_SUM,
  HEAR_PROD,
  HEAR_BXOR,
  HEAR_BAND,
  HEAR_BOR,
  HEAR_LXOR,
  HEAR_LAND,
  HEAR_LOR,
  HEAR_MIN,
  HEAR_MAX
};

enum { HEAR_NOISE_DEFAULT, HEAR_NOISE_UNIFORM, HEAR_NOISE_LOG_UNIFORM };

// Start from HEAR_OPTIONS_INIT. Zero is every field's default, and new fields go at the end.
typedef struct hear_options {
  size_t struct_bytes;    // sizeof(hear_options), as the caller was compiled
  const char* scheme;     // null is "auto"
  int verify;             // add tags, and check them before decrypting
  int prefix;             // results over some of the ranks will be decrypted, as in a scan
  int gamma;              // HFP and "scaled": how many bits wider than the plaintext a lane is
  int noise;              // HFP: a HEAR_NOISE_ constant
  int has_delta;          // nonzero if `delta` is set
  int delta;              // HFP: extra exponent bits
  int has_scale_bits;     // nonzero if `scale_bits` is set
  int scale_bits;         // "fixed" rounds to multiples of 2^-scale_bits
  double min_magnitude;   // HFP sum: the smallest nonzero input
  double max_magnitude;   // HFP sum: the largest input; zero sets no limit
  size_t exponent_block;  // "aligned" shares one exponent among this many elements
  size_t scale_block;     // "scaled" shares one quantum among this many elements
} hear_options;

#define HEAR_OPTIONS_INIT {sizeof(hear_options), NULL, 0, 0, 0, 0, 0, 0, 0, 0, 0.0, 0.0, 0, 0}

// Plans a reduction of `count` elements per rank. Every rank must ask for the same.
// `options` may be null.
hear_status hear_plan_create(hear_dtype dtype, hear_op op, uint32_t ranks, size_t count,
                             const hear_options* options, hear_plan** plan);
void hear_plan_free(hear_plan* plan);

// The strings live as long as the plan's handle.
typedef struct hear_plan_info {
  const char* scheme;  // never "auto"
  const char* leak;    // what the network learns, beyond sizes, types and timing
  const char* notes;   // one a line, or empty
  size_t rounds;
  double min_magnitude;  // of the nonzero floats that a sum admits
  double max_magnitude;
} hear_plan_info;

hear_status hear_plan_describe(const hear_plan* plan, hear_plan_info* info);
// How many elements share a quantum under "scaled", and zero under any other scheme.
hear_status hear_plan_scale_block(const hear_plan* plan, size_t* elements);

typedef struct hear_round_info {
  int sealed;      // only a key holder can reduce this round, with hear_merge or hear_decrypt
  size_t granule;  // ranges start at a multiple of this, and end at one or at the last element
  size_t planes;   // zero in a sealed round
  size_t bytes;    // of one rank's ciphertext
} hear_round_info;

// Describes the ciphertext of a range of `count` elements.
hear_status hear_plan_round(const hear_plan* plan, size_t round, size_t count,
                            hear_round_info* info);

// The first three act on little-endian unsigned integers, and wrap at the lane's width.
typedef int hear_lane_op;
enum {
  HEAR_LANE_ADD,
  HEAR_LANE_MULTIPLY,
  HEAR_LANE_XOR,
  HEAR_LANE_HFP_ADD,
  HEAR_LANE_HFP_MULTIPLY
};

typedef struct hear_plane_info {
  hear_lane_op lane_op;
  int lane_bits;
  size_t lanes;
  size_t offset;  // in bytes, from the start of the range's ciphertext
  size_t bytes;
} hear_plane_info;

// Locates one plane in the ciphertext of a range of `count` elements.
hear_status hear_plan_plane(const hear_plan* plan, size_t round, size_t plane, size_t count,
                            hear_plane_info* info);

// Combines `operand` into `total` without a key. Both are ciphertexts of the same range of `count`
// elements, `bytes` long, and must not overlap. A sealed round is refused.
hear_status hear_combine(const hear_plan* plan, size_t round, size_t count, void* total,
                         const void* operand, size_t bytes);

// Calls

// One rank's part in one reduction. Threads may work on different ranges at once.
typedef struct hear_call hear_call;

// Ranks `first` to `last`, both included.
typedef struct hear_contributors {
  uint32_t first;
  uint32_t last;
} hear_contributors;

// Takes the communicator's next call number, so all ranks must start their calls in one order.
hear_status hear_call_start(hear_comm* comm, const hear_plan* plan, hear_call** call);
// Ends this call and starts the communicator's next in the same handle, which no other thread may
// be using. A null `plan` keeps the present one.
hear_status hear_call_next(hear_call* call, const hear_plan* plan);
void hear_call_free(hear_call* call);

// Encrypts `count` elements of `dtype`, starting at element `offset` of the call, once per round.
// Every round takes the same values, and needs the round before it decrypted for this range.
// Values that exceed what the first round allowed for are HEAR_ERROR_VALUE.
// `out` may equal `in` if the round has one plane, as wide as the values, but must not otherwise
// overlap it.
hear_status hear_encrypt(hear_call* call, size_t round, size_t offset, size_t count,
                         hear_dtype dtype, const void* in, void* out, size_t out_bytes);

// The ciphertext of consecutive ranks (a "run"). In a sealed round it consists of the contributors'
// own ciphertexts one after another in rank order, or one message that hear_merge made for exactly
// these contributors.
typedef struct hear_part {
  hear_contributors contributors;
  const void* data;
  size_t bytes;
} hear_part;

enum { HEAR_MERGER_BYTES = 4 };

// One hop of a reduction, on any rank. Reduces one or more parts of a range, whose runs of ranks
// follow one another, and adds floats pairwise. In a sealed round it opens them, and seals the
// result for every rank in HEAR_MERGER_BYTES more than one rank's ciphertext has. In any other it
// writes as many bytes as a part has. `out` may overlap the parts.
hear_status hear_merge(hear_call* call, size_t round, size_t offset, size_t count,
                       const hear_part* parts, size_t part_count, void* out, size_t out_bytes);

// Decrypts `count` elements of `dtype`, starting at element `offset`. `in` is the combination of
// the contributors' ciphertexts or, in a sealed round, the data of a hear_part. Null `contributors`
// means all ranks; every round of a call takes the same ones. Only the last round writes to `out`,
// which may be null before it. Buffers overlap as in hear_encrypt.
hear_status hear_decrypt(hear_call* call, size_t round, size_t offset, size_t count,
                         const hear_contributors* contributors, const void* in, size_t in_bytes,
                         hear_dtype dtype, void* out, size_t out_bytes);

// Sealed messages
//
// Messages are numbered per sender, receiver and tag, and open only in the order they were sealed.
// One that fails authentication still uses up its number. No buffers may overlap.

enum { HEAR_HEADER_BYTES = 8, HEAR_TAG_BYTES = 16, HEAR_SEGMENT_BYTES = 65536 };

size_t hear_sealed_size(size_t message_bytes);
// The inverse of hear_sealed_size. A size that no sealed message has is HEAR_ERROR_AUTHENTICATION.
hear_status hear_opened_size(size_t sealed_bytes, size_t* message_bytes);

// Writes hear_sealed_size(in_bytes) bytes.
hear_status hear_seal(hear_comm* comm, uint32_t receiver, uint64_t tag, const void* in,
                      size_t in_bytes, void* out, size_t out_bytes);
// Writes as many bytes as hear_opened_size gives, and zeroes them if authentication fails.
hear_status hear_open(hear_comm* comm, uint32_t sender, uint64_t tag, const void* in,
                      size_t in_bytes, void* out, size_t out_bytes);

// A message longer than HEAR_SEGMENT_BYTES, a segment at a time. Its header and sealed segments,
// joined, are a message for hear_open, and the other way round.
typedef struct hear_stream hear_stream;

// hear_seal_begin writes HEAR_HEADER_BYTES to `header`, and hear_open_begin reads them.
hear_status hear_seal_begin(hear_comm* comm, uint32_t receiver, uint64_t tag, void* header,
                            hear_stream** stream);
hear_status hear_open_begin(hear_comm* comm, uint32_t sender, uint64_t tag, const void* header,
                            hear_stream** stream);
// Every segment but the last is HEAR_SEGMENT_BYTES long. Writes in_bytes + HEAR_TAG_BYTES bytes.
hear_status hear_seal_segment(hear_stream* stream, const void* in, size_t in_bytes, int last,
                              void* out, size_t out_bytes);
// Writes in_bytes - HEAR_TAG_BYTES bytes. If authentication fails, it zeroes them and ends the
// stream. The message is whole only once a segment has opened with `last` set.
hear_status hear_open_segment(hear_stream* stream, const void* in, size_t in_bytes, int last,
                              void* out, size_t out_bytes);
void hear_stream_free(hear_stream* stream);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
#endif

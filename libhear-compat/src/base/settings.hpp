// The HEAR_* environment variables of the shim and the PyTorch backend, each declared once. The
// help of those that only the shim uses starts with "MPI:".
#pragma once

#include <array>

#include "hear/settings.hpp"

namespace hear::shim {

inline constexpr Setting kFloatSetting{
    "HEAR_FLOAT", "auto",
    "The scheme for float sums: auto, fixed, exact, aligned, scaled, hfp, hfp-log or sealed"};
inline constexpr Setting kFloatProductSetting{
    "HEAR_FLOAT_PRODUCT", "sealed",
    "The scheme for float products: sealed, or hfp, whose exponent can wrap around without an "
    "error"};
inline constexpr Setting kGammaSetting{
    "HEAR_GAMMA", "0",
    "Extra bits in each ciphertext of scaled and of the HFP schemes; more bits give more "
    "precision and more traffic"};
inline constexpr Setting kDeltaSetting{
    "HEAR_DELTA", "auto",
    "Extra exponent bits in each HFP ciphertext; auto is 2 for sums and 0 for products"};
inline constexpr Setting kFixedScaleSetting{
    "HEAR_FIXED_SCALE", "auto",
    "Bits after the binary point in the fixed scheme; auto leaves room for magnitudes below 16"};
inline constexpr Setting kScaleBlockSetting{
    "HEAR_SCALE_BLOCK", "auto",
    "How many elements share one scale in the scaled scheme; auto is as many as fill 1 KiB, or 8 "
    "KiB for doubles"};
inline constexpr Setting kVerifySetting{
    "HEAR_VERIFY", "0",
    "1 checks the result of every reduction for tampering; a reduction whose scheme has no such "
    "check is sealed with AES-GCM instead"};
inline constexpr Setting kKeyFileSetting{
    "HEAR_KEY_FILE", "",
    "A file with a pre-shared key, which authenticates the key exchange; hear keygen makes one"};
inline constexpr Setting kRequireKeyFileSetting{
    "HEAR_REQUIRE_KEY_FILE", "0", "1 stops a job at its start if HEAR_KEY_FILE is not set"};
inline constexpr Setting kJobIdSetting{
    "HEAR_JOB_ID", "",
    "The job's id, in place of the scheduler's; with a key file, ranks whose ids differ refuse to"
    " exchange keys"};
inline constexpr Setting kLaunchIdSetting{
    "HEAR_LAUNCH_ID", "",
    "An id that keeps the key exchanges of several launches within one job apart; hear launch "
    "sets it"};
inline constexpr Setting kStartTimeoutSetting{
    "HEAR_START_TIMEOUT", "10",
    "MPI: how many seconds to wait at the start for each rank to show that it has loaded the shim"};
inline constexpr Setting kTrustSetting{
    "HEAR_TRUST", "process",
    "MPI: process encrypts between all ranks; node lets the ranks of one node exchange plaintext "
    "in messages, allreduces and all-gathers"};
inline constexpr Setting kReportSetting{
    "HEAR_REPORT", "",
    "A file to which a JSON summary is written at the end of the job; %j in its name stands for "
    "the job's id"};
inline constexpr Setting kQuietSetting{
    "HEAR_QUIET", "0", "1 leaves out the line that is printed at the start of a job"};
inline constexpr Setting kBlockSizeSetting{
    "HEAR_PIPELINING_BLOCK_SIZE", "auto",
    "Elements in each of the pipeline blocks into which a long reduction is cut; auto or 0 is as "
    "many as fit in HEAR_MPOOL_SBUF_LEN"};
inline constexpr Setting kBufferBytesSetting{
    "HEAR_MPOOL_SBUF_LEN", "1048576",
    "Bytes of ciphertext in each pipeline block, when HEAR_PIPELINING_BLOCK_SIZE is auto"};
inline constexpr Setting kPoolSizeSetting{
    "HEAR_MPOOL_SIZE", "1",
    "How many pipeline blocks are in flight at once, of which at most 16 are used; above 1, a "
    "block is encrypted while earlier ones are being reduced"};

inline constexpr Setting kKeyBitsSetting{
    "HEAR_KEY_BITS", "128",
    "The AES-GCM key length of sealed messages and sealed reductions: 128 or 256"};
inline constexpr Setting kUnprotectedSetting{
    "HEAR_UNPROTECTED", "abort",
    "What to do when data would move in the clear, in an MPI call that reaches another job or in "
    "a PyTorch group of another backend: abort, warn or allow. The form spawn=allow means the "
    "same as allow. The classes one-sided, io and partitioned may be named too, but are always "
    "protected"};
inline constexpr Setting kChopAboveSetting{
    "HEAR_CHOP_ABOVE", "262144",
    "MPI: a message of more bytes than this is cut into chunks, so that sealing overlaps sending"};
inline constexpr Setting kChunksSetting{
    "HEAR_CHUNKS", "auto",
    "MPI: how many chunks (k) a long message is cut into; auto sizes each chunk at about "
    "HEAR_CHUNK_BYTES for each thread"};
inline constexpr Setting kChunkBytesSetting{
    "HEAR_CHUNK_BYTES", "64000",
    "MPI: the bytes of a chunk that each thread seals, when HEAR_CHUNKS is auto"};
inline constexpr Setting kThreadsSetting{
    "HEAR_THREADS", "1",
    "MPI: how many threads (t) seal or open each chunk; the shim uses no more than the rank has "
    "cores"};
inline constexpr Setting kAllgatherSetting{
    "HEAR_ALLGATHER", "auto",
    "MPI: the all-gather algorithm: auto, naive, o-ring, o-rd, o-rd2, c-ring, c-rd, hs1 or hs2; "
    "all but auto and naive need HEAR_TRUST=node"};
inline constexpr Setting kRecordSetting{
    "HEAR_RECORD", "",
    "A file in which to record the program's calls, their sizes and the time between them, as a "
    "scenario for hear simulate; %j in its name stands for the job's id"};

// With the host library's, for `hear info` and the manual.
inline constexpr std::array kAllSettings{
    kCpuPathSetting,    kAesniSetting,        kFloatSetting,          kFloatProductSetting,
    kGammaSetting,      kDeltaSetting,        kFixedScaleSetting,     kScaleBlockSetting,
    kVerifySetting,     kKeyFileSetting,      kRequireKeyFileSetting, kJobIdSetting,
    kLaunchIdSetting,   kStartTimeoutSetting, kTrustSetting,          kReportSetting,
    kQuietSetting,      kBlockSizeSetting,    kBufferBytesSetting,    kPoolSizeSetting,
    kKeyBitsSetting,    kUnprotectedSetting,  kChopAboveSetting,      kChunksSetting,
    kChunkBytesSetting, kThreadsSetting,      kAllgatherSetting,      kRecordSetting};

}  // namespace hear::shim

// The HEAR_* environment variables of the shim and the PyTorch backend, each declared once. The
// help of those that only the shim uses starts with "MPI:".
#pragma once

#include <array>

#include "hear/settings.hpp"

namespace hear::shim {

inline constexpr Setting kFloatSetting{
    "HEAR_FLOAT", "auto",
    "Scheme for float sums: auto, fixed, exact, aligned, scaled, hfp, hfp-log or sealed"};
inline constexpr Setting kFloatProductSetting{
    "HEAR_FLOAT_PRODUCT", "sealed",
    "Scheme for float products: sealed, or hfp, which can wrap unseen"};
inline constexpr Setting kGammaSetting{
    "HEAR_GAMMA", "0", "Bits by which a scaled or HFP ciphertext is wider than its value"};
inline constexpr Setting kDeltaSetting{
    "HEAR_DELTA", "auto", "Extra HFP exponent bits; auto is 2 for sums and 0 for products"};
inline constexpr Setting kFixedScaleSetting{
    "HEAR_FIXED_SCALE", "auto", "Bits after the point in fixed; auto holds magnitudes below 16"};
inline constexpr Setting kScaleBlockSetting{
    "HEAR_SCALE_BLOCK", "auto",
    "Elements that share a scale in scaled; auto is 1 KiB of them, or 8 KiB of doubles"};
inline constexpr Setting kVerifySetting{
    "HEAR_VERIFY", "0", "1 checks every result, and seals what has no homomorphic check"};
inline constexpr Setting kKeyFileSetting{
    "HEAR_KEY_FILE", "", "File of a pre-shared key that authenticates the key exchange"};
inline constexpr Setting kRequireKeyFileSetting{
    "HEAR_REQUIRE_KEY_FILE", "0", "1 stops a job at start if it has no HEAR_KEY_FILE"};
inline constexpr Setting kJobIdSetting{
    "HEAR_JOB_ID", "",
    "The job's id, in place of the scheduler's; the key exchange is bound to it"};
inline constexpr Setting kLaunchIdSetting{
    "HEAR_LAUNCH_ID", "",
    "Tells apart the launches within one job, for the key exchange; hear launch sets it"};
inline constexpr Setting kStartTimeoutSetting{
    "HEAR_START_TIMEOUT", "10",
    "MPI: seconds to wait at start for a rank to show that it has the shim"};
inline constexpr Setting kTrustSetting{
    "HEAR_TRUST", "process",
    "MPI: process encrypts between all ranks; node lets "
    "messages, allreduces and all-gathers share plaintext inside each node"};
inline constexpr Setting kReportSetting{
    "HEAR_REPORT", "", "File for a JSON summary at the end of the job; %j stands for the job's id"};
inline constexpr Setting kQuietSetting{"HEAR_QUIET", "0", "1 silences the start-up line"};
inline constexpr Setting kBlockSizeSetting{
    "HEAR_PIPELINING_BLOCK_SIZE", "auto",
    "Elements in a pipeline block; auto or 0 fills HEAR_MPOOL_SBUF_LEN"};
inline constexpr Setting kBufferBytesSetting{"HEAR_MPOOL_SBUF_LEN", "1048576",
                                             "Bytes of ciphertext in a pipeline block"};
inline constexpr Setting kPoolSizeSetting{"HEAR_MPOOL_SIZE", "1",
                                          "Blocks in flight, of which at most 16 are used; "
                                          "above 1, encryption overlaps nonblocking reductions"};

inline constexpr Setting kKeyBitsSetting{"HEAR_KEY_BITS", "128",
                                         "AES-GCM key length for all that is sealed: 128 or 256"};
inline constexpr Setting kUnprotectedSetting{
    "HEAR_UNPROTECTED", "abort",
    "On an MPI call that reaches another job, or a PyTorch group of another backend: abort, warn "
    "or allow; also as "
    "spawn=allow. The classes one-sided, io and partitioned are accepted, and are always "
    "protected"};
inline constexpr Setting kChopAboveSetting{"HEAR_CHOP_ABOVE", "262144",
                                           "MPI: longer messages are sealed and sent in chunks"};
inline constexpr Setting kChunksSetting{
    "HEAR_CHUNKS", "auto",
    "MPI: k, the chunks of such a message; auto gives each thread HEAR_CHUNK_BYTES"};
inline constexpr Setting kChunkBytesSetting{
    "HEAR_CHUNK_BYTES", "64000", "MPI: bytes of a chunk for each thread, when HEAR_CHUNKS is auto"};
inline constexpr Setting kThreadsSetting{
    "HEAR_THREADS", "1",
    "MPI: t, the threads that seal a chunk; never more than the rank has cores"};
inline constexpr Setting kAllgatherSetting{
    "HEAR_ALLGATHER", "auto",
    "MPI: all-gather algorithm: auto, naive, o-ring, o-rd, o-rd2, c-ring, c-rd, hs1 or hs2"};
inline constexpr Setting kRecordSetting{
    "HEAR_RECORD", "",
    "File for the program's calls, sizes and compute gaps, as a scenario for hear simulate; "
    "%j as in HEAR_REPORT"};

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

#include "base/options.hpp"

#include <fcntl.h>
#include <sched.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cstring>
#include <initializer_list>
#include <numeric>
#include <sstream>
#include <utility>

#include "base/allgather_algorithms.hpp"
#include "base/job.hpp"
#include "base/limits.hpp"
#include "base/settings.hpp"
#include "hear/cpu_path.hpp"
#include "hear/error.hpp"
#include "hear/hfp/format.hpp"
#include "hear/scheme_table.hpp"
#include "hear/types.hpp"

namespace hear::shim {
namespace {

std::string one_of(const Setting& setting, std::initializer_list<std::string_view> choices) {
  choose(setting.name, setting.value(), choices);
  return std::string(setting.value());
}

std::string float_sum_scheme() {
  std::vector<std::string_view> choices;
  for (const SchemeTraits& traits : all_schemes()) {
    if (traits.encrypts && traits.fits(info(Dtype::float32), Op::sum)) {
      choices.push_back(traits.name);
    }
  }
  return std::string(choices[choose(kFloatSetting.name, kFloatSetting.value(), choices)]);
}

bool flag(const Setting& setting) {
  return one_of(setting, {"0", "1"}) == "1";
}

std::optional<int> number(const Setting& setting, int low, int high) {
  const std::string text(setting.value());
  if (text == "auto" && text == setting.fallback) return std::nullopt;
  int value = 0;
  const auto [end, status] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (status != std::errc{} || *end != '\0' || value < low || value > high) {
    refuse(setting.name + (": '" + text + "' is not a whole number from ") + std::to_string(low) +
           " to " + std::to_string(high));
  }
  return value;
}

std::size_t within_cores(std::size_t threads) {
  cpu_set_t bound;
  const int cores = sched_getaffinity(0, sizeof(bound), &bound) == 0 ? CPU_COUNT(&bound) : 1;
  return std::clamp<std::size_t>(threads, 1, std::min<std::size_t>(cores, kMostSegments));
}

std::string allgather_algorithm(std::string_view name, bool trust_node) {
  std::vector<std::string_view> choices{"auto"};
  choices.insert(choices.end(), gather::kAlgorithmNames.begin(), gather::kAlgorithmNames.end());
  choose(kAllgatherSetting.name, name, choices);
  if (!trust_node && name != "auto" && name != "naive") {
    refuse(kAllgatherSetting.name + (": " + std::string(name)) +
           " shares plaintext inside a node, and so needs " + kTrustSetting.name + "=node");
  }
  return std::string(name);
}

// Reads HEAR_UNPROTECTED. An item without a class applies to every class that no item names.
std::array<Policy, kExposureNames.size()> read_policies() {
  const char* name = kUnprotectedSetting.name;
  std::array<std::optional<Policy>, kExposureNames.size()> named;
  Policy rest = Policy::abort;
  std::istringstream items{std::string(kUnprotectedSetting.value())};
  for (std::string item; std::getline(items >> std::ws, item, ',');) {
    const std::size_t equals = item.find('=');
    const auto policy = static_cast<Policy>(choose(name, item.substr(equals + 1), kPolicyNames));
    if (equals == std::string::npos) {
      rest = policy;
    } else {
      named[choose(name, item.substr(0, equals), kExposureNames)] = policy;
    }
  }
  std::array<Policy, kExposureNames.size()> policies{};
  std::ranges::transform(named, policies.begin(),
                         [&](auto policy) { return policy.value_or(rest); });
  return policies;
}

std::vector<std::byte> read_key_file(const std::string& path) {
  constexpr std::size_t kFewestBytes = 32;
  constexpr std::size_t kMostBytes = 4096;
  if (path.empty()) return {};
  const std::string about = kKeyFileSetting.name + (": " + path);
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (file < 0) refuse(about + " cannot be read: " + std::strerror(errno));
  struct stat status{};
  std::vector<std::byte> key(kMostBytes + 1);
  const bool regular = fstat(file, &status) == 0 && S_ISREG(status.st_mode);
  const ssize_t size = regular ? read(file, key.data(), key.size()) : 0;
  close(file);
  if (regular && (status.st_mode & (S_IRWXG | S_IRWXO)) != 0) {
    refuse(about + " is open to other users; make a new key with `hear keygen`, or chmod 600 it");
  }
  key.resize(std::max<ssize_t>(size, 0));
  while (!key.empty() && std::isspace(std::to_integer<int>(key.back())) != 0) key.pop_back();
  if (key.size() < kFewestBytes || size > static_cast<ssize_t>(kMostBytes)) {
    refuse(about + " is not a key of 32 to 4096 bytes; make one with `hear keygen`");
  }
  return key;
}

// A setting that gives schemes a parameter.
struct ParameterSetting {
  const Setting& setting;
  Parameter parameter;
  bool is_set;
};

// The parameter settings that are set, but that neither the sum's nor the product's scheme takes.
std::vector<ParameterSetting> unused_by(const Options& chosen, std::string_view sum,
                                        std::string_view product) {
  std::vector<ParameterSetting> unused;
  for (const ParameterSetting& each : std::initializer_list<ParameterSetting>{
           {kGammaSetting, Parameter::gamma, chosen.gamma != 0},
           {kDeltaSetting, Parameter::delta, chosen.delta.has_value()},
           {kFixedScaleSetting, Parameter::scale_bits, chosen.scale_bits.has_value()},
           {kScaleBlockSetting, Parameter::scale_block, chosen.scale_block.has_value()}}) {
    if (each.is_set && !traits_of(sum).takes(each.parameter) &&
        !traits_of(product).takes(each.parameter, Op::prod)) {
      unused.push_back(each);
    }
  }
  return unused;
}

std::string has_no_effect(const ParameterSetting& unused, std::string_view sum) {
  std::string takers;
  for (const SchemeTraits& traits : all_schemes()) {
    if (traits.takes(unused.parameter))
      takers.append(takers.empty() ? "" : ", ").append(traits.name);
  }
  return std::string(unused.setting.name).append("=").append(unused.setting.value()) +
         " has no effect on float sums under " + std::string(sum) +
         "; unset it, or choose a scheme that takes it with " + kFloatSetting.name + ": " + takers;
}

// Refuses an unused parameter under `auto`, and an unused scale block under any scheme, as the host
// library does. Other unused parameters only get a warning, because scripts pass one set of
// parameters to several named schemes.
void require_parameters_used(const Options& chosen) {
  for (const ParameterSetting& unused : unused_by(chosen, chosen.float_sum, chosen.float_product)) {
    if (chosen.float_sum == "auto" || unused.parameter == Parameter::scale_block) {
      refuse(has_no_effect(unused, chosen.float_sum));
    }
  }
}

// Only the hear_shim_set_* exports change the options after they are read.
Options& adjustable_options() {
  static Options& kOptions = *new Options;  // MPI_Finalize may run after static destructors
  return kOptions;
}

}  // namespace

std::string_view Options::in_force(std::string_view scheme) const {
  return verify && !traits_of(scheme).verifies ? "sealed" : scheme;
}

Options::Options()
    : float_sum(float_sum_scheme()),
      float_product(one_of(kFloatProductSetting, {"sealed", "hfp"})),
      gamma(*number(kGammaSetting, 0, hfp::kMaxGamma)),
      delta(number(kDeltaSetting, 0, hfp::kMaxDelta)),
      scale_bits(number(kFixedScaleSetting, -1100, 1100)),
      scale_block(number(kScaleBlockSetting, 1, kMaxScaleBlock)),
      verify(flag(kVerifySetting)),
      trust_node(one_of(kTrustSetting, {"process", "node"}) == "node"),
      block_elements(number(kBlockSizeSetting, 0, INT32_MAX).value_or(0)),
      block_bytes(*number(kBufferBytesSetting, 1, 1 << 28)),
      blocks_in_flight(*number(kPoolSizeSetting, 1, INT32_MAX)),
      key_bits(one_of(kKeyBitsSetting, {"128", "256"}) == "128" ? 128 : 256),
      chop_above_bytes(*number(kChopAboveSetting, 0, kMostChunkBytes)),
      chunks(number(kChunksSetting, 1, INT32_MAX).value_or(0)),
      chunk_bytes(*number(kChunkBytesSetting, 1, kMostChunkBytes)),
      threads(within_cores(*number(kThreadsSetting, 1, INT32_MAX))),
      allgather(allgather_algorithm(kAllgatherSetting.value(), trust_node)),
      unprotected(read_policies()),
      record_path(with_job_id(kRecordSetting.value())),
      quiet(flag(kQuietSetting)),
      report_path(with_job_id(kReportSetting.value())),
      pre_shared_key(read_key_file(std::string(kKeyFileSetting.value()))),
      start_timeout(*number(kStartTimeoutSetting, 1, 86'400)) {
  if (flag(kRequireKeyFileSetting) && pre_shared_key.empty()) {
    refuse(kRequireKeyFileSetting.name + std::string(" is 1, but ") + kKeyFileSetting.name +
           " is not set; make a key with `hear keygen FILE`, and name it there");
  }
  require_parameters_used(*this);
  blocks_in_flight = std::min(blocks_in_flight, kMaxBlocksInFlight);
  cpu_path();  // so that a bad choice stops the job at start
  for (const Setting& setting :
       {kFloatSetting, kFloatProductSetting, kGammaSetting, kDeltaSetting, kFixedScaleSetting,
        kScaleBlockSetting, kVerifySetting, kTrustSetting, kBlockSizeSetting, kBufferBytesSetting,
        kPoolSizeSetting, kKeyBitsSetting, kAllgatherSetting, kUnprotectedSetting}) {
    shared.append(setting.name).append("=").append(setting.value()).append("\n");
  }
  shared.append(kReportSetting.name).append(report_path.empty() ? " unset\n" : " set\n");
  shared.append(kRecordSetting.name).append(record_path.empty() ? " unset\n" : " set\n");
}

const Options& options() {
  return adjustable_options();
}

Request Options::request_for(Dtype dtype, Op op, std::uint32_t ranks, std::size_t count,
                             bool prefix) const {
  std::string_view scheme = "auto";
  if (info(dtype).is_float() && op == Op::sum) scheme = float_sum;
  if (info(dtype).kind == Kind::real && op == Op::prod) scheme = float_product;
  if (prefix && !traits_of(scheme).serves_prefixes) scheme = "auto";
  return {.scheme = std::string(in_force(scheme)),
          .dtype = dtype,
          .op = op,
          .ranks = ranks,
          .count = count,
          .gamma = gamma,
          .delta = delta,
          .scale_bits = scale_bits,
          .scale_block = scale_block,
          .verify = verify,
          .prefix = prefix};
}

std::size_t Options::block_elements_for(std::size_t granule, std::size_t granule_bytes) const {
  std::size_t granules = block_bytes / std::max<std::size_t>(granule_bytes, 1);
  if (block_elements > 0) {
    constexpr std::size_t kMostBytes = std::size_t{1} << 28;
    granules =
        std::min(block_elements / granule, kMostBytes / std::max<std::size_t>(granule_bytes, 1));
  }
  return std::max<std::size_t>(granules, 1) * granule;
}

std::shared_ptr<const Scheme> scheme_for(Request request) {
  if (request.scheme == "auto") {
    request.scheme = automatic_scheme_by_link_bytes(request, /*switches_reduce=*/true);
  }
  return make_scheme(without_unused_parameters(std::move(request)));
}

// A block is whole granules of every round, so that no result depends on where blocks end.
std::size_t Options::block_elements_for(const Plan& plan) const {
  constexpr std::size_t kVectorElements = 16;  // whole AES blocks and vectors
  std::size_t granule = 1;
  for (const Round& round : plan.rounds) granule = std::lcm(granule, round.granule);
  if (block_elements == 0 && granule < kVectorElements) {
    granule = std::lcm(granule, kVectorElements);
  }
  std::size_t granule_bytes = 0;
  for (const Round& round : plan.rounds) {
    granule_bytes = std::max(granule_bytes, round.bytes(granule));
  }
  return block_elements_for(granule, granule_bytes);
}

bool Options::is_bound_to_job() const {
  return !pre_shared_key.empty() && JobIdentity::of_this_process().is_known();
}

std::string Options::summary() const {
  const SchemeTraits& sums = traits_of(in_force(float_sum));
  std::string text = "Float sums: " + std::string(sums.name);
  if (sums.leak != "nothing") text.append(", which shows ").append(sums.leak);
  if (sums.block_relative) text += ", which loses elements far below the largest in their block";
  text += verify ? ". Reductions are verified." : ". Reductions are not verified.";
  if (pre_shared_key.empty()) return text + " Keys are not authenticated (set HEAR_KEY_FILE).";
  text += " Keys are authenticated.";
  return is_bound_to_job() ? text : text + " They are not bound to this job (set HEAR_JOB_ID).";
}

std::vector<std::string> Options::warnings() const {
  const std::string_view sum = in_force(float_sum);
  std::vector<std::string> warnings;
  for (const ParameterSetting& unused : unused_by(*this, sum, in_force(float_product))) {
    warnings.push_back(has_no_effect(unused, sum));
  }
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view name(*entry, std::strcspn(*entry, "="));
    if (name.starts_with("HEAR_") && std::ranges::none_of(kAllSettings, [&](const Setting& known) {
          return name == known.name;
        })) {
      warnings.push_back(std::string(name) +
                         " is not a setting, and is ignored; `hear info` lists them");
    }
  }
  return warnings;
}

}  // namespace hear::shim

// The three exports below let the benchmarks and tests compare settings within one job. Every rank
// must pass the same values.
//
// Sets HEAR_PIPELINING_BLOCK_SIZE for new communicators. No reduction may be pending.
extern "C" [[gnu::visibility("default")]] void hear_shim_set_block_elements(std::size_t elements) {
  hear::shim::adjustable_options().block_elements = elements;
}

// Sets HEAR_CHUNKS (0 is `auto`) and HEAR_THREADS, and returns the number of threads that the
// rank's cores allow. No message may be pending.
extern "C" [[gnu::visibility("default")]] std::size_t hear_shim_set_chopping(std::size_t chunks,
                                                                             std::size_t threads) {
  auto& chosen = hear::shim::adjustable_options();
  chosen.chunks = chunks;
  return chosen.threads = hear::shim::within_cores(threads);
}

// Sets HEAR_ALLGATHER, or returns false if it could not have this value. No all-gather may be
// pending.
extern "C" [[gnu::visibility("default")]] bool hear_shim_set_allgather(const char* name) {
  auto& chosen = hear::shim::adjustable_options();
  try {
    chosen.allgather = hear::shim::allgather_algorithm(name, chosen.trust_node);
    return true;
  } catch (const hear::Error&) {
    return false;
  }
}

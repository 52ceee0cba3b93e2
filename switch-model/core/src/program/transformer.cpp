// One training step of a transformer under tensor, pipeline and data parallelism. Tensor-parallel
// ranks are neighbours, then come the data-parallel replicas, and then the pipeline's stages.
#include <string>

#include "program/sources.hpp"

namespace hear::sim {
namespace {

// The workload's steps, in the order of a result.
enum StepIndex : std::uint8_t {
  kForward,
  kBackward,
  kTensorAllreduce,
  kSendActivations,
  kReceiveActivations,
  kGatherParameters,
  kReduceGradients,
  kWait,
};

enum Tag : std::uint8_t { kForwardTag, kBackwardTag };

// Communicators of one size and stride.
struct Dimension {
  std::uint32_t size = 1;
  std::uint32_t stride = 1;
  Range communicators{0, 0};

  Membership of(std::uint32_t rank) const {
    Membership found = strided_membership(rank, size, stride);
    found.communicator += communicators.begin;
    return found;
  }
};

class Transformer final : public Workload {
 public:
  Transformer(const Spec& spec, const Config& config, const WorkloadKeys& keys);

  std::uint32_t replica_of(std::uint32_t rank) const override { return data.of(rank).member; }
  std::unique_ptr<Program> program(std::uint32_t rank) const override;

  // The first stages take the layers that are left over.
  std::uint32_t layers_of(std::uint32_t stage) const {
    return layers / pipeline.size + (stage < layers % pipeline.size ? 1 : 0);
  }
  // In a pipeline, sharded parameters stay gathered from the first pass until the step ends.
  bool reshards_in_each_pass() const { return sharded && pipeline.size == 1; }

  std::uint64_t repeat;
  std::uint32_t layers;
  std::uint32_t micro_batches;
  bool sharded;
  bool overlaps;
  Dimension tensor;
  Dimension pipeline;
  Dimension data;
  // The same ranks as `data` in other communicators, so that all-gathers overlap reduce-scatters.
  Dimension gathering;
  // The forward time of a layer's attention, and of its feed-forward block.
  std::array<Time, 2> forward_ps;

 private:
  void read_degrees(const Spec& spec, const Config& config, std::uint32_t job_ranks);
  void add_steps(const Config& config, const WorkloadKeys& keys, Dtype dtype,
                 std::uint64_t activations, std::uint64_t layer_parameters);
};

std::string key(const char* name) {
  return std::string("workload.transformer.") + name;
}

std::uint32_t read_count(const Spec& spec, const char* name) {
  return static_cast<std::uint32_t>(spec.count(key(name), 1, INT32_MAX));
}

std::uint32_t read_count_or(const Spec& spec, const char* name, std::uint32_t unset) {
  return spec.is_set(key(name)) ? read_count(spec, name) : unset;
}

std::uint64_t whole_elements(double count) {
  if (count > 0x1p50) refuse("workload.transformer: a message of this model is too large to hold");
  return static_cast<std::uint64_t>(std::ceil(count));
}

// Each stage takes one forward and one backward pass in turn, once the pipeline is full (1F1B).
class StageProgram final : public Program {
 public:
  StageProgram(const Transformer& model, std::uint32_t rank)
      : model_(model),
        rank_(rank),
        stage_(model.pipeline.of(rank).member),
        layers_(model.layers_of(stage_)) {}

  std::optional<Operation> next() override {
    if (taken_ == queued_.size()) {
      if (position_ == length()) return std::nullopt;
      queued_.clear();
      taken_ = 0;
      queue_layer(position_ / layers_ % passes(), position_ % layers_);
      ++position_;
    }
    return std::move(queued_[taken_++]);
  }

  std::pair<double, double> progress() const override {
    const double share = static_cast<double>(position_) / static_cast<double>(length());
    return {share, share};
  }

 private:
  std::uint64_t passes() const { return std::uint64_t{2} * model_.micro_batches; }
  std::uint64_t length() const { return model_.repeat * passes() * layers_; }

  bool is_forward(std::uint64_t pass) const {
    const std::uint64_t warm_up = std::min(model_.pipeline.size - 1 - stage_, model_.micro_batches);
    return pass < warm_up || (pass < passes() - warm_up && (pass - warm_up) % 2 == 0);
  }

  // `layer` counts in the order of the pass.
  void queue_layer(std::uint64_t pass, std::uint64_t layer) {
    const bool forward = is_forward(pass);
    const bool is_last_layer = layer + 1 == layers_;
    const bool is_last_pass = pass + 1 == passes();
    const bool has_replicas = model_.data.size > 1;
    if (layer == 0) queue_activations(kReceiveActivations, forward, forward ? -1 : 1);

    if (has_replicas && model_.sharded && (pass == 0 || model_.reshards_in_each_pass())) {
      const std::uint64_t all_gather =
          prefetched_ ? *prefetched_ : queue_overlapped(kGatherParameters, model_.gathering);
      prefetched_.reset();
      if (model_.overlaps &&
          !(is_last_layer && (is_last_pass || !model_.reshards_in_each_pass()))) {
        prefetched_ = queue_overlapped(kGatherParameters, model_.gathering);
      }
      queue({.step = kWait, .after = {all_gather}});
    }
    for (std::size_t block = 0; block < 2; ++block) {
      queue({.step = forward ? kForward : kBackward,
             .compute_ps = forward ? model_.forward_ps[block] : 2 * model_.forward_ps[1 - block]});
      if (model_.tensor.size > 1) queue(on(kTensorAllreduce, model_.tensor));
    }
    if (is_last_layer) queue_activations(kSendActivations, forward, forward ? 1 : -1);
    if (has_replicas && !forward && (is_last_pass || model_.reshards_in_each_pass())) {
      last_reduction_ = queue_overlapped(kReduceGradients, model_.data);
    }
    if (has_replicas && is_last_pass && is_last_layer) {
      queue({.step = kWait, .after = {last_reduction_}});
    }
  }

  // A send does not hold the stage up. The first and last stages lack one neighbour.
  void queue_activations(StepIndex step, bool forward, int stages_on) {
    const std::int64_t neighbour = std::int64_t{stage_} + stages_on;
    if (neighbour < 0 || neighbour >= model_.pipeline.size) return;
    Operation message = on(step, model_.pipeline);
    (step == kSendActivations ? message.destination : message.source) = neighbour;
    message.tag = forward ? kForwardTag : kBackwardTag;
    message.blocks = step == kReceiveActivations;
    queue(std::move(message));
  }

  std::uint64_t queue_overlapped(StepIndex step, const Dimension& dimension) {
    Operation collective = on(step, dimension);
    collective.blocks = !model_.overlaps;
    return queue(std::move(collective));
  }

  Operation on(StepIndex step, const Dimension& dimension) const {
    const Membership membership = dimension.of(rank_);
    return {.step = step, .communicator = membership.communicator, .member = membership.member};
  }

  // Returns the operation's index in the program.
  std::uint64_t queue(Operation operation) {
    queued_.push_back(std::move(operation));
    return produced_++;
  }

  const Transformer& model_;
  std::uint32_t rank_;
  std::uint32_t stage_;
  std::uint32_t layers_;
  std::uint64_t position_ = 0;  // counts layers through all passes
  std::vector<Operation> queued_;
  std::size_t taken_ = 0;
  std::uint64_t produced_ = 0;
  std::optional<std::uint64_t> prefetched_;  // the all-gather for the next layer
  std::uint64_t last_reduction_ = 0;
};

// A multiply-add is two operations, and a backward pass costs two forward ones. The embeddings are
// spread evenly over the layers.
Transformer::Transformer(const Spec& spec, const Config& config, const WorkloadKeys& keys)
    : repeat(keys.repeat),
      layers(read_count(spec, "layers")),
      micro_batches(read_count(spec, "micro_batches")),
      sharded(spec.flag(key("sharded"))),
      overlaps(spec.flag(key("overlap"))) {
  read_degrees(spec, config, keys.job_ranks);
  const std::uint32_t micro_batch = read_count(spec, "micro_batch");
  if (spec.is_set(key("batch"))) {
    const std::uint64_t at_once = std::uint64_t{micro_batch} * data.size;
    if (read_count(spec, "batch") % at_once != 0) {
      refuse(key("batch") + ": " + std::to_string(data.size) + " replicas take " +
             std::to_string(at_once) + " sequences at a time, so it must be a multiple of that");
    }
    micro_batches = static_cast<std::uint32_t>(read_count(spec, "batch") / at_once);
  }

  const double hidden = read_count(spec, "hidden");
  const double sequence = read_count(spec, "sequence");
  const std::uint32_t heads = read_count(spec, "heads");
  const double key_share =
      read_count_or(spec, "key_value_heads", heads) / static_cast<double>(heads);
  if (key_share > 1)
    refuse(key("key_value_heads") + ": there are only " + std::to_string(heads) + " heads");
  const double width =
      spec.is_set(key("feed_forward")) ? read_count(spec, "feed_forward") : 4 * hidden;
  const double attention = 2 * hidden * hidden * (1 + key_share);
  const double feed_forward = (spec.flag(key("gated")) ? 3 : 2) * hidden * width;
  const double embedding = static_cast<double>(spec.count(key("vocabulary"))) * hidden / layers;
  const double tokens = sequence * micro_batch;
  const double flops = spec.rate(key("flops")) * tensor.size;
  forward_ps = {duration(2 * tokens * (attention + 2 * sequence * hidden), flops),
                duration(2 * tokens * (feed_forward + embedding), flops)};
  add_steps(config, keys, read_dtype(spec, key("dtype")), whole_elements(tokens * hidden),
            whole_elements((attention + feed_forward + 2 * embedding) / tensor.size));
}

void Transformer::read_degrees(const Spec& spec, const Config& config, std::uint32_t job_ranks) {
  const std::uint32_t shards = read_count(spec, "tensor_parallel");
  const std::uint32_t stages = read_count(spec, "pipeline_parallel");
  const std::uint64_t replica_ranks = std::uint64_t{shards} * stages;
  if (stages > layers) {
    refuse(key("pipeline_parallel") + ": there are only " + std::to_string(layers) + " layers");
  }
  replicas = read_count_or(spec, "data_parallel", job_ranks / replica_ranks);
  if (replicas == 0 || job_ranks % replica_ranks != 0 || job_ranks / replica_ranks != replicas) {
    refuse("workload.transformer: a replica has " + std::to_string(shards) + " x " +
           std::to_string(stages) + " ranks, and a job's " + std::to_string(job_ranks) + " are " +
           (spec.is_set(key("data_parallel")) ? "not " + std::to_string(replicas) + " of those"
                                              : "no multiple of that") +
           "; change network.hosts or a parallel degree");
  }
  const auto dimension = [&](std::uint32_t size, std::uint32_t stride, bool communicates) {
    if (size == 1 || !communicates) return Dimension{size, stride};
    return Dimension{size, stride,
                     add_strided_communicators(*this, config.jobs, job_ranks, size, stride)};
  };
  tensor = dimension(shards, 1, true);
  data = dimension(replicas, shards, true);
  gathering = dimension(replicas, shards, sharded);
  pipeline = dimension(stages, shards * replicas, true);
}

void Transformer::add_steps(const Config& config, const WorkloadKeys& keys, Dtype dtype,
                            std::uint64_t activations, std::uint64_t layer_parameters) {
  const std::uint64_t width = info(dtype).bytes;
  const auto iterations = static_cast<double>(repeat);
  const double stage_layers = iterations * layers / pipeline.size;
  const double layer_passes = stage_layers * micro_batches;
  const double messages = iterations * 2 * micro_batches * (pipeline.size - 1) / pipeline.size;
  const std::string& scheme = config.calls.request.scheme;
  const Algorithm algorithm = keys.algorithm.value_or(config.calls.algorithm);
  const std::uint64_t shard = ceil_div(layer_parameters, data.size);
  const auto activation_message = [&](Action action, const char* name) {
    return WorkStep{.action = action,
                    .name = name,
                    .count = ceil_div(activations, tensor.size) * width,
                    .scheme = keys.message_scheme,
                    .communicators = pipeline.communicators,
                    .passes = messages};
  };
  const double gathers = reshards_in_each_pass() ? 2 * layer_passes : stage_layers;
  steps = {{.action = Action::compute, .name = "forward", .passes = 2 * layer_passes},
           {.action = Action::compute, .name = "backward", .passes = 2 * layer_passes},
           {.action = Action::allreduce,
            .name = "tensor allreduce",
            .count = activations,
            .dtype = dtype,
            .op = Op::sum,
            .scheme = scheme,
            .algorithm = config.calls.algorithm,
            .communicators = tensor.communicators,
            .passes = tensor.size > 1 ? 4 * layer_passes : 0},
           activation_message(Action::send, "pipeline send"),
           activation_message(Action::receive, "pipeline receive"),
           {.action = Action::all_gather,
            .name = "parameter all-gather",
            .count = shard * width,
            .scheme = keys.message_scheme,
            .algorithm = algorithm,
            .communicators = gathering.communicators,
            .passes = sharded && data.size > 1 ? gathers : 0},
           {.action = sharded ? Action::reduce_scatter : Action::allreduce,
            .name = sharded ? "gradient reduce-scatter" : "gradient allreduce",
            .count = sharded ? shard : layer_parameters,
            .dtype = dtype,
            .op = Op::sum,
            .scheme = scheme,
            .algorithm = sharded ? algorithm : config.calls.algorithm,
            .communicators = data.communicators,
            .passes = data.size == 1            ? 0
                      : reshards_in_each_pass() ? layer_passes
                                                : stage_layers},
           {.action = Action::wait,
            .name = "wait for replicas",
            .passes = data.size == 1 ? 0 : iterations + (sharded ? gathers : 0)}};
}

std::unique_ptr<Program> Transformer::program(std::uint32_t rank) const {
  return std::make_unique<StageProgram>(*this, rank);
}

}  // namespace

std::unique_ptr<Workload> read_transformer(const Spec& spec, const Config& config,
                                           const WorkloadKeys& keys) {
  return std::make_unique<Transformer>(spec, config, keys);
}

}  // namespace hear::sim

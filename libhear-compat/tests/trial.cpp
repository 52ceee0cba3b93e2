#include "trial.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <utility>

namespace harness {
namespace {

struct alignas(16) Element {
  unsigned char bytes[32];
};

std::uint64_t scramble(std::uint64_t value) {
  for (int round = 0; round < 3; ++round) value = (value ^ value >> 29) * 0x9E3779B97F4A7C15 + 1;
  return value ^ value >> 32;
}

bool is_inter(MPI_Comm comm) {
  int inter = 0;
  MPI_Comm_test_inter(comm, &inter);
  return inter != 0;
}

}  // namespace

Trial::Trial(Operand what, const Shape& shape)
    : operand_(std::move(what)), shape_(shape), rank_(rank_in(shape.comm)) {
  const int size = size_of(shape.comm);
  inter_ = is_inter(shape.comm);
  contributors_ = size;
  if (inter_) MPI_Comm_remote_size(shape.comm, &contributors_);
  root_ = (inter_ && shape.side == 1 ? contributors_ : size) - 1;
  kept_ = shape.count;
  switch (shape.collective) {
    case Collective::allreduce: break;
    case Collective::reduce:
      if (rank_ != root_ || (inter_ && shape.side == 1)) kept_ = 0;
      if (inter_ && shape.side == 0) root_ = rank_ == root_ ? MPI_ROOT : MPI_PROC_NULL;
      break;
    case Collective::reduce_scatter:
      // Parts grow with the rank, and the first is often empty.
      for (int rank = 0; rank < size; ++rank) {
        const auto start = [&](int r) { return shape.count * r * r / (size * size); };
        counts_.push_back(start(rank + 1) - start(rank));
      }
      break;
    case Collective::reduce_scatter_block: {
      const int unit = std::lcm(size, contributors_);
      shape_.count = (shape.count + unit - 1) / unit * unit;
      counts_.assign(size, shape_.count / size);
      break;
    }
    case Collective::scan: contributors_ = rank_ + 1; break;
    case Collective::exscan:
      contributors_ = rank_;
      if (rank_ == 0) kept_ = 0;
      break;
  }
  if (!counts_.empty()) {
    large_counts_.assign(counts_.begin(), counts_.end());
    first_kept_ = std::accumulate(counts_.begin(), counts_.begin() + rank_, 0);
    kept_ = counts_[rank_];
  }
  if (shape.collective == Collective::reduce && rank_ != root_) shape_.in_place = false;
  input_.resize(place(shape_.count) + kGuardBytes);
  output_.resize(input_.size());
  if (shape.form == Form::persistent) call();
}

Trial::~Trial() {
  if (shape_.form == Form::persistent) MPI_Request_free(&request);
}

std::size_t Trial::place(int index) const {
  return kGuardBytes + shape_.misalignment + index * operand_.extent;
}

void Trial::draw(int side, int rank, int index, void* element) const {
  std::memset(element, kGuard, sizeof(Element));
  const std::uint64_t who = (round_ * 2 + side) * 1024 + rank;
  operand_.fill(scramble((who << 32) + index + scramble(shape_.count)), element);
}

std::string Trial::description() const {
  constexpr const char* kNames[] = {"allreduce", "reduce", "reduce_scatter", "reduce_scatter_block",
                                    "scan",      "exscan"};
  constexpr const char* kFormNames[] = {" blocking ", " nonblocking ", " persistent "};
  return operand_.name + kFormNames[static_cast<int>(shape_.form)] +
         kNames[static_cast<int>(shape_.collective)] + " of " + std::to_string(shape_.count) +
         (shape_.in_place ? " in place" : "") + (inter_ ? " between groups" : "");
}

// clang-format off
#define FORMS(blocking_name, nonblocking_name, persistent_name, ...)                            \
  switch (shape_.form) {                                                                        \
    case Form::blocking: return blocking_name(in, out, __VA_ARGS__, comm);                      \
    case Form::nonblocking: return nonblocking_name(in, out, __VA_ARGS__, comm, &request);      \
    default: return persistent_name(in, out, __VA_ARGS__, comm, MPI_INFO_NULL, &request);       \
  }
#define SMALL(name, immediate, ...) FORMS(MPI_##name, MPI_##immediate, PERSISTENT(name), __VA_ARGS__)
#define LARGE(name, immediate, ...) \
  FORMS(MPI_##name##_c, MPI_##immediate##_c, MPI_##name##_init_c, __VA_ARGS__)
#define COLLECTIVES(WIDTH, parts)                                                               \
  switch (shape_.collective) {                                                                  \
    case Collective::allreduce: WIDTH(Allreduce, Iallreduce, count, type, op)                   \
    case Collective::reduce: WIDTH(Reduce, Ireduce, count, type, op, root_)                     \
    case Collective::scan: WIDTH(Scan, Iscan, count, type, op)                                  \
    case Collective::exscan: WIDTH(Exscan, Iexscan, count, type, op)                            \
    case Collective::reduce_scatter: WIDTH(Reduce_scatter, Ireduce_scatter, parts, type, op)    \
    default: WIDTH(Reduce_scatter_block, Ireduce_scatter_block, kept_, type, op)                \
  }
// clang-format on

void Trial::call() {
  const void* in = shape_.in_place ? MPI_IN_PLACE : &input_[place(0)];
  void* out = &output_[place(0)];
  const int count = shape_.count;
  MPI_Datatype type = operand_.type;
  MPI_Op op = operand_.op;
  MPI_Comm comm = shape_.comm;
  const int status = [&] {
#if HEAR_HAS_MPI_Allreduce_c
    if (shape_.large_count) COLLECTIVES(LARGE, large_counts_.data())
#endif
    COLLECTIVES(SMALL, counts_.data())
  }();
  check(status == MPI_SUCCESS, description() + ": the call failed");
}

void Trial::prepare() {
  ++round_;
  std::ranges::fill(input_, kGuard);
  std::ranges::fill(output_, kGuard);
  for (int index = 0; index < shape_.count; ++index) {
    Element value;
    draw(shape_.side, rank_, index, &value);
    std::memcpy(&(shape_.in_place ? output_ : input_)[place(index)], &value, operand_.extent);
  }
  input_before_ = input_;
  output_before_ = output_;
}

void Trial::start() {
  prepare();
  if (shape_.form == Form::persistent) {
    MPI_Start(&request);
  } else {
    call();
  }
}

void Trial::verify() const {
  const int side = inter_ ? 1 - shape_.side : shape_.side;
  int index = 0;
  for (; index < kept_; ++index) {
    Element expected;
    Element next;
    draw(side, 0, first_kept_ + index, &expected);
    for (int rank = 1; rank < contributors_; ++rank) {
      draw(side, rank, first_kept_ + index, &next);
      operand_.fold(&expected, &next);
      expected = next;
    }
    std::memcpy(&next, &output_[place(index)], operand_.extent);
    if (!operand_.same(&next, &expected)) break;
  }
  check(index == kept_, description() + ": wrong at element " + std::to_string(index));
  const std::size_t end = place(kept_);
  check(input_ == input_before_ &&
            std::memcmp(output_.data(), output_before_.data(), place(0)) == 0 &&
            std::memcmp(&output_[end], &output_before_[end], output_.size() - end) == 0,
        description() + ": wrote outside the result");
}

void Trial::verify_same_bits() const {
  if (operand_.has_padding) return;
  Bytes first = output_;
  MPI_Bcast(first.data(), static_cast<int>(first.size()), MPI_BYTE, 0, shape_.comm);
  check(first == output_, description() + ": differs from rank 0's bits");
}

void Trial::finish() {
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  verify();
}

void run_trial(const Operand& what, const Shape& shape) {
  Trial trial(what, shape);
  for (int round = 0; round < (shape.form == Form::persistent ? 2 : 1); ++round) {
    trial.start();
    trial.finish();
  }
  if (shape.collective == Collective::allreduce && !is_inter(shape.comm)) trial.verify_same_bits();
}

void exercise(MPI_Comm comm, int side) {
  const char* const names[] = {"MPI_INT MPI_SUM", "MPI_DOUBLE MPI_SUM", "MPI_UNSIGNED MPI_MAX"};
  int variant = 0;
  for (const Collective collective : kCollectives) {
    if (is_inter(comm) && collective >= Collective::scan) continue;
    for (const Form form : kForms) {
      run_trial(operand(names[variant++ % 3]), {collective, form, 37, comm, side});
    }
    ++variant;
  }
}

}  // namespace harness

// One reduction in any form, with its buffers and the check of its result.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "harness.hpp"
#include "operands.hpp"

namespace harness {

enum class Collective { allreduce, reduce, reduce_scatter, reduce_scatter_block, scan, exscan };
enum class Form { blocking, nonblocking, persistent };

inline constexpr std::array kCollectives{
    Collective::allreduce,      Collective::reduce,
    Collective::reduce_scatter, Collective::reduce_scatter_block,
    Collective::scan,           Collective::exscan};
inline constexpr std::array kForms{Form::blocking, Form::nonblocking, Form::persistent};

struct Shape {
  Collective collective = Collective::allreduce;
  Form form = Form::blocking;
  int count = 5;  // rounded up where the ranks must get equal parts
  MPI_Comm comm = MPI_COMM_WORLD;
  // On an intercommunicator: 0 in the group that holds the root, and 1 in the other.
  int side = 0;
  bool in_place = false;
  bool large_count = false;  // ignored where the library lacks them
  int misalignment = 0;      // bytes
};

class Trial {
 public:
  Trial(Operand what, const Shape& shape);
  ~Trial();
  Trial(const Trial&) = delete;
  Trial& operator=(const Trial&) = delete;

  // Draws new inputs.
  void prepare();
  // Prepares, and makes the call. A persistent request is made by the constructor.
  void start();
  // Checks the result, the input and the bytes around both. The request must be complete.
  void verify() const;
  // Collective: checks that all the ranks of an allreduce hold the same bits.
  void verify_same_bits() const;
  void finish();

  MPI_Request request = MPI_REQUEST_NULL;

 private:
  using Bytes = std::vector<unsigned char>;
  static constexpr std::size_t kGuardBytes = 64;
  static constexpr unsigned char kGuard = 0xA5;

  void call();
  void draw(int side, int rank, int index, void* element) const;
  std::size_t place(int index) const;
  std::string description() const;

  Operand operand_;
  Shape shape_;
  int rank_;
  bool inter_ = false;
  int contributors_ = 0;
  int root_ = 0;
  std::vector<int> counts_;
  std::vector<MPI_Count> large_counts_;
  int first_kept_ = 0;
  int kept_ = 0;
  std::uint64_t round_ = 0;
  Bytes input_;
  Bytes output_;
  Bytes input_before_;
  Bytes output_before_;
};

void run_trial(const Operand& what, const Shape& shape);

// Runs a masked, a two-round and a sealed reduction in every form and collective that `comm`
// allows.
void exercise(MPI_Comm comm, int side = 0);

}  // namespace harness

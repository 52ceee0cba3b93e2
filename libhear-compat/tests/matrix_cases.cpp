// Results, over datatypes, operations, collectives and forms.
#include <cmath>
#include <limits>

#include "trial.hpp"

using namespace harness;

namespace {

// Several pipeline blocks and a part of one, under the settings that the test gives.
int long_count() {
  return static_cast<int>(parameter("LONG_COUNT", 101));
}

void run_every_form(const Operand& what) {
  int variant = 0;
  for (const Collective collective : kCollectives) {
    for (const Form form : kForms) {
      for (const bool in_place : {false, true}) {
        const int count = variant++ % 5 == 4 ? variant % 2 : long_count();
        run_trial(what, {.collective = collective,
                         .form = form,
                         .count = count,
                         .in_place = in_place,
                         .misalignment = variant % 3});
      }
    }
  }
}

void run_every_collective(const Operand& what) {
  for (const Collective collective : kCollectives) {
    for (const int count : {1, 7, long_count()}) {
      run_trial(
          what,
          {.collective = collective, .count = count, .in_place = count == 7, .misalignment = 1});
    }
  }
}

}  // namespace

// Every operand gets an allreduce of each count, and one other collective of the longest count.
CASE(matrix) {
  std::size_t variant = 0;
  for (const Operand& what : predefined_operands()) {
    for (const int count : {0, 1, 7, long_count()}) {
      run_trial(what, {.count = count, .misalignment = count % 4});
    }
    ++variant;
    run_trial(what, {.collective = kCollectives[1 + variant % 5],
                     .count = long_count(),
                     .in_place = variant % 2 == 0});
  }
}

CASE(forms) {
  for (const char* name : {"MPI_INT MPI_SUM", "MPI_UINT8_T MPI_PROD", "MPI_DOUBLE MPI_SUM",
                           "MPI_DOUBLE_INT MPI_MAXLOC"}) {
    run_every_form(operand(name));
  }
}

CASE(float_forms) {
  run_every_form(operand("MPI_FLOAT MPI_SUM"));
  for (const char* name :
       {"MPI_DOUBLE MPI_SUM", "MPI_C_FLOAT_COMPLEX MPI_SUM", "MPI_C_DOUBLE_COMPLEX MPI_SUM"}) {
    run_every_collective(operand(name));
  }
}

CASE(large_count_forms) {
  for (const Collective collective : kCollectives) {
    for (const Form form : kForms) {
      run_trial(operand("MPI_LONG MPI_SUM"),
                {.collective = collective, .form = form, .count = 23, .large_count = true});
    }
  }
}

CASE(user_operation) {
  Operand composition = make_composition();
  run_every_form(composition);
  MPI_Type_free(&composition.type);
  MPI_Op_free(&composition.op);
}

// At these sizes the libraries, and the sealed allreduce, change algorithm.
CASE(long_vectors) {
  Operand composition = make_composition();
  for (const Operand& what : {operand("MPI_INT MPI_SUM"), operand("MPI_SHORT MPI_SUM"),
                              operand("MPI_LONG MPI_PROD"), rounding_sum(), composition}) {
    for (const Collective collective : kCollectives) {
      run_trial(what, {.collective = collective, .count = 70'001});
    }
  }
  MPI_Type_free(&composition.type);
  MPI_Op_free(&composition.op);
}

CASE(float_sums) {
  for (const char* name : {"MPI_FLOAT MPI_SUM", "MPI_C_DOUBLE_COMPLEX MPI_SUM"}) {
    run_every_collective(operand(name));
  }
  run_every_collective(rounding_sum());
  for (const Form form : kForms) run_trial(rounding_sum(), {.form = form, .count = long_count()});
}

CASE(float_products) {
  run_every_collective(operand("MPI_FLOAT MPI_PROD"));
  run_every_collective(operand("MPI_DOUBLE MPI_PROD"));
}

CASE(integer_schemes) {
  for (const char* name : {"MPI_INT MPI_SUM", "MPI_INT8_T MPI_SUM", "MPI_UINT16_T MPI_BXOR",
                           "MPI_INT MPI_LAND", "MPI_UNSIGNED MPI_PROD"}) {
    run_every_collective(operand(name));
  }
}

CASE(special_floats) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  constexpr double kTiny = std::numeric_limits<double>::denorm_min();
  const bool first = rank_in() == 0;
  for (const int count : {4, 40}) {
    std::vector<double> values(count, kTiny);
    values[0] = first ? kInfinity : 1;
    values[1] = first ? std::nan("") : 1;
    values[2] = first ? -kInfinity : kInfinity;
    MPI_Allreduce(MPI_IN_PLACE, values.data(), count, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    CHECK(values[0] == kInfinity && std::isnan(values[1]) && values[3] == size_of() * kTiny);
    CHECK(size_of() > 1 ? std::isnan(values[2]) : values[2] == -kInfinity);
  }
}

// Each value is within what `fixed` holds by default, but the total of a node is not.
CASE(sum_near_the_fixed_limit) {
  std::vector<float> values(40, 15);
  MPI_Allreduce(MPI_IN_PLACE, values.data(), 40, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
  CHECK(values == std::vector<float>(40, 15 * static_cast<float>(size_of())));
}

// For exact numbers in the report: 40 bytes masked, 8 exact, 800 aligned and 12 sealed.
CASE(one_call_of_each_scheme) {
  run_trial(operand("MPI_INT MPI_SUM"), {.count = 10});
  run_trial(operand("MPI_DOUBLE MPI_SUM"), {.count = 1});
  run_trial(operand("MPI_DOUBLE MPI_SUM"), {.form = Form::nonblocking, .count = 100});
  run_trial(operand("MPI_INT MPI_MAX"), {.count = 3});
}

CASE(what_switches_take_and_do_not) {
  for (const char* name : {"MPI_INT MPI_SUM", "MPI_INT MPI_BXOR", "MPI_INT MPI_PROD"}) {
    run_trial(operand(name), {.count = 1});
  }
  for (const Collective collective : {Collective::scan, Collective::exscan}) {
    run_trial(operand("MPI_INT MPI_SUM"), {.collective = collective, .count = 1});
  }
}

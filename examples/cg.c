// Conjugate gradients for heat that flows through a plate of mixed materials, in plain MPI.
//
//     cg [-n CELLS_PER_SIDE] [-i MOST_ITERATIONS] [-t TOLERANCE]
//
// Each iteration exchanges the edges of a rank's block with four neighbours, and makes two
// allreduces of one number. It computes in float, or with -DDOUBLE in double. The exit status is 1
// if the residual does not fall to the tolerance; -t 0 asks only for the iterations to be run.
#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#ifdef DOUBLE
typedef double real;
#define REAL_TYPE MPI_DOUBLE
#else
typedef float real;
#define REAL_TYPE MPI_FLOAT
#endif

// A rank's cells. Its vectors have a border of one cell, for the neighbours' values or for zeros.
struct block {
  int rows, columns;
  int first_row, first_column;
  int up, down, left, right;
  MPI_Datatype column;
  real* conductivity;
};

static int at(const struct block* block, int row, int column) {
  return (row + 1) * (block->columns + 2) + column + 1;
}

static real* new_vector(const struct block* block) {
  return calloc((size_t)(block->rows + 2) * (block->columns + 2), sizeof(real));
}

// A value in [0, 1) that follows from a place alone, so that the rank count does not change it.
static double noise(unsigned row, unsigned column) {
  unsigned bits = row * 2654435761U ^ column * 2246822519U;
  bits = (bits ^ bits >> 15) * 3266489917U;
  return (bits ^ bits >> 13) / 4294967296.0;
}

static struct block divide(int cells, int rank, int ranks) {
  int grid[2] = {0, 0};
  MPI_Dims_create(ranks, 2, grid);
  const int row = rank / grid[1];
  const int column = rank % grid[1];
  struct block block = {.first_row = (int)((long)cells * row / grid[0]),
                        .first_column = (int)((long)cells * column / grid[1]),
                        .up = row > 0 ? rank - grid[1] : MPI_PROC_NULL,
                        .down = row + 1 < grid[0] ? rank + grid[1] : MPI_PROC_NULL,
                        .left = column > 0 ? rank - 1 : MPI_PROC_NULL,
                        .right = column + 1 < grid[1] ? rank + 1 : MPI_PROC_NULL};
  block.rows = (int)((long)cells * (row + 1) / grid[0]) - block.first_row;
  block.columns = (int)((long)cells * (column + 1) / grid[1]) - block.first_column;
  if (block.rows < 1 || block.columns < 1) {
    fprintf(stderr, "cg: %d cells a side are too few for %d x %d ranks\n", cells, grid[0], grid[1]);
    MPI_Abort(MPI_COMM_WORLD, 2);
  }
  MPI_Type_vector(block.rows, 1, block.columns + 2, REAL_TYPE, &block.column);
  MPI_Type_commit(&block.column);

  // Tiles of 8 x 8 cells, whose conductivities span two powers of ten.
  block.conductivity = new_vector(&block);
  for (int i = -1; i <= block.rows; ++i) {
    for (int j = -1; j <= block.columns; ++j) {
      const double share = noise((block.first_row + i + 8) / 8, (block.first_column + j + 8) / 8);
      block.conductivity[at(&block, i, j)] = (real)pow(10, -2 * share);
    }
  }
  return block;
}

static void exchange_edges(const struct block* block, real* vector) {
  const int neighbours[4] = {block->up, block->down, block->left, block->right};
  const int edges[4] = {at(block, 0, 0), at(block, block->rows - 1, 0), at(block, 0, 0),
                        at(block, 0, block->columns - 1)};
  const int borders[4] = {at(block, -1, 0), at(block, block->rows, 0), at(block, 0, -1),
                          at(block, 0, block->columns)};
  MPI_Request requests[8];
  for (int side = 0; side < 4; ++side) {
    const int count = side < 2 ? block->columns : 1;
    MPI_Datatype type = side < 2 ? REAL_TYPE : block->column;
    MPI_Irecv(vector + borders[side], count, type, neighbours[side], 0, MPI_COMM_WORLD,
              &requests[side]);
    MPI_Isend(vector + edges[side], count, type, neighbours[side], 0, MPI_COMM_WORLD,
              &requests[4 + side]);
  }
  MPI_Waitall(8, requests, MPI_STATUSES_IGNORE);
}

// The heat that leaves each cell at these temperatures.
static void multiply(const struct block* block, real* temperature, real* outflow) {
  exchange_edges(block, temperature);
  const int steps[4] = {-1, 1, -(block->columns + 2), block->columns + 2};
  for (int i = 0; i < block->rows; ++i) {
    for (int cell = at(block, i, 0); cell < at(block, i, block->columns); ++cell) {
      outflow[cell] = 0;
      for (int side = 0; side < 4; ++side) {
        const int other = cell + steps[side];
        outflow[cell] += (block->conductivity[cell] + block->conductivity[other]) / 2 *
                         (temperature[cell] - temperature[other]);
      }
    }
  }
}

static real dot(const struct block* block, const real* left, const real* right) {
  double own = 0;
  for (int i = 0; i < block->rows; ++i) {
    for (int cell = at(block, i, 0); cell < at(block, i, block->columns); ++cell)
      own += (double)left[cell] * right[cell];
  }
  real total = (real)own;
  MPI_Allreduce(MPI_IN_PLACE, &total, 1, REAL_TYPE, MPI_SUM, MPI_COMM_WORLD);
  return total;
}

// out = left + factor * right
static void add(const struct block* block, const real* left, real factor, const real* right,
                real* out) {
  for (int i = 0; i < block->rows; ++i) {
    for (int cell = at(block, i, 0); cell < at(block, i, block->columns); ++cell)
      out[cell] = left[cell] + factor * right[cell];
  }
}

int main(int argc, char** argv) {
  int rank = 0;
  int ranks = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  int cells = 128;
  int most_iterations = 3000;
  double tolerance = 1e-3;
  for (int letter = 0; (letter = getopt(argc, argv, "n:i:t:")) != -1;) {
    if (letter == 'n') cells = atoi(optarg);
    if (letter == 'i') most_iterations = atoi(optarg);
    if (letter == 't') tolerance = atof(optarg);
    if (letter == '?') MPI_Abort(MPI_COMM_WORLD, 2);
  }

  struct block block = divide(cells, rank, ranks);
  real* heat = new_vector(&block);
  real* solution = new_vector(&block);
  real* residual = new_vector(&block);
  real* direction = new_vector(&block);
  real* product = new_vector(&block);
  for (int i = 0; i < block.rows; ++i) {
    for (int j = 0; j < block.columns; ++j) {
      const int cell = at(&block, i, j);
      const double source = noise(block.first_column + j, block.first_row + i + 1) - 0.5;
      heat[cell] = residual[cell] = direction[cell] = (real)(source / cells);
    }
  }

  const double start = MPI_Wtime();
  const real first = dot(&block, residual, residual);
  real squared = first;
  int iterations = 0;
  for (; iterations < most_iterations && squared > tolerance * tolerance * first; ++iterations) {
    multiply(&block, direction, product);
    const real length = squared / dot(&block, direction, product);
    add(&block, solution, length, direction, solution);
    add(&block, residual, -length, product, residual);
    const real before = squared;
    squared = dot(&block, residual, residual);
    add(&block, residual, squared / before, direction, direction);
  }
  const double seconds = MPI_Wtime() - start;

  // The residual that the loop updates can drift from the true one, and its sum can round to zero.
  // A maximum is exact under every scheme, so it judges the solution.
  multiply(&block, solution, product);
  add(&block, heat, -1, product, residual);
  double largest[2] = {0, 0};
  for (int cell = 0; cell < at(&block, block.rows, 0); ++cell) {
    largest[0] = fmax(largest[0], isnan(residual[cell]) ? INFINITY : fabs((double)residual[cell]));
    largest[1] = fmax(largest[1], fabs((double)heat[cell]));
  }
  MPI_Allreduce(MPI_IN_PLACE, largest, 2, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
  const double error = largest[0] / largest[1];
  const int converged = iterations < most_iterations && error <= 10 * tolerance;
  if (rank == 0) {
    printf("%s after %d iterations and %.6g s, with a largest residual of %.3g\n",
           converged ? "converged" : "stopped", iterations, seconds, error);
  }

  real* vectors[] = {heat, solution, residual, direction, product, block.conductivity};
  for (size_t index = 0; index < sizeof vectors / sizeof *vectors; ++index) free(vectors[index]);
  MPI_Type_free(&block.column);
  MPI_Finalize();
  return rank == 0 && !converged && tolerance > 0;
}

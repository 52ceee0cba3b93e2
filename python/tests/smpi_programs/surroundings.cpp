// Prints what each rank sees of its process: arguments, host, random numbers, clocks and input.
#include <mpi.h>
#include <unistd.h>

#include <chrono>
#include <cstdlib>
#include <iostream>
#include <string>

inline int& singleton() {
  static int value = 0;
  return value;
}

int main(int argc, char** argv) {
  int rank = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  std::srand(rank + 1);
  singleton() = rank;
  MPI_Comm host = MPI_COMM_NULL;
  int neighbours = 1;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
  MPI_Allreduce(MPI_IN_PLACE, &neighbours, 1, MPI_INT, MPI_SUM, host);
  char name[MPI_MAX_PROCESSOR_NAME];
  int length = 0;
  MPI_Get_processor_name(name, &length);
  const auto before = std::chrono::steady_clock::now();
  sleep(100);
  const std::chrono::duration<double> slept = std::chrono::steady_clock::now() - before;

  std::cout << singleton() << ' ' << name << ' ' << neighbours << ' ' << std::rand() << ' '
            << slept.count();
  for (int index = 1; index < argc; ++index) std::cout << " [" << argv[index] << ']';
  if (std::string word; rank == 0 && std::cin >> word) std::cout << ' ' << word;
  std::cout << std::endl;
  MPI_Finalize();
  std::exit(0);
}

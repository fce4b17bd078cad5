// Preloaded into a job, this shows what a stricter MPI than the installed one would do.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

// With ONE_WORD_IS_A_SIGNAL in the environment, a put of one word aborts. Several PEs may set a signal at
// once, which is defined for an accumulate and not for a put.
int MPI_Rput(const void* from, int count, MPI_Datatype type, int rank, MPI_Aint at, int far_count,
             MPI_Datatype far_type, MPI_Win window, MPI_Request* request) {
  if (count == 1 && getenv("ONE_WORD_IS_A_SIGNAL")) {
    fputs("a signal was set with a put\n", stderr);
    abort();
  }
  return PMPI_Rput(from, count, type, rank, at, far_count, far_type, window, request);
}

// With SEPARATE_WINDOWS in the environment, every window claims to have the separate memory model.
int MPI_Win_get_attr(MPI_Win window, int key, void* value, int* is_set) {
  static int separate = MPI_WIN_SEPARATE;
  int status = PMPI_Win_get_attr(window, key, value, is_set);
  if (key == MPI_WIN_MODEL && getenv("SEPARATE_WINDOWS")) *(int**)value = &separate;
  return status;
}

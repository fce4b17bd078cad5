// Each MPI defines these in its own way, as macros or enumerators, so only C can read them.
#include <mpi.h>

const MPI_Op SHMEM_MPI_REPLACE = MPI_REPLACE;
const int SHMEM_MPI_WIN_MODEL = MPI_WIN_MODEL;
const int SHMEM_MPI_WIN_UNIFIED = MPI_WIN_UNIFIED;

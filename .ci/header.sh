# Compiles the device header, with every template instantiated, by each compiler that it supports.
# It needs no GPU. $CUDA_PREFIX holds nvcc and NVRTC, and $OLDEST_PREFIX the oldest nvcc and clang.
out=$(mktemp -d)
trap 'rm -rf "$out"' EXIT
source=tests/gpu/kernels/every_template.cu

echo "header: NVRTC, for sm_75 and sm_90"
LD_LIBRARY_PATH="$CUDA_PREFIX/lib" cargo test --quiet --all-features --lib -- --ignored tests::v13_ tests::any_

echo "header: nvcc"
"$CUDA_PREFIX/bin/nvcc" -std=c++17 -Iinclude -arch=sm_90 -Werror all-warnings -c "$source" -o "$out/every.o"

for target in gfx90a gfx1100; do
  echo "header: HIP, for $target"
  clang-19 -x hip -std=c++17 -nogpuinc -nogpulib --cuda-device-only --offload-arch=$target \
    -Iinclude -O2 -Wall -Wextra -Werror -S "$source" -o "$out/$target.s"
done

echo "header: the oldest nvcc, with the host's calls"
"$OLDEST_PREFIX/bin/nvcc" -std=c++17 -Iinclude -arch=sm_70 -ccbin "$OLDEST_PREFIX/bin/x86_64-conda-linux-gnu-g++" \
  -Werror all-warnings -c examples/graph_search/main.cu -o "$out/search.o"

for target in gfx90a gfx1030 gfx1100; do
  echo "header: the oldest clang, for $target"
  "$OLDEST_PREFIX/bin/clang-18" -x hip -std=c++17 -nogpuinc -nogpulib --cuda-device-only --offload-arch=$target \
    -Iinclude -O2 -Wall -Wextra -Werror -S tests/amd/kernels/pool_bounded.hip -o "$out/$target.s"
done

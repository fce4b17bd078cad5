# The host's ends in C++, and the C++ and Python examples. It needs no GPU, so programs with kernels are
# only built. $CUDA_PREFIX holds nvcc.
out=$(mktemp -d)
trap 'rm -rf "$out"' EXIT
warnings=(-Wall -Wextra -Wpedantic -Werror)
flags=(-std=c++17 -Iinclude "${warnings[@]}")

without_a_gpu_compiler() {
  for compiler in g++ clang++-19; do
    echo "cpp: $compiler compiles the headers, and refuses a kernel's call"
    $compiler "${flags[@]}" -c tests/cpp/plain.cpp -o /dev/null
    errors=$($compiler "${flags[@]}" -DKERNEL_CALL -c tests/cpp/plain.cpp -o /dev/null 2>&1 || true)
    [[ $errors == *"only a kernel can make this call"* ]]
  done

  for test in host_ends capacities; do
    echo "cpp: $test"
    g++ "${flags[@]}" -Itests/cpp '-DWAVEQUEUE_PLATFORM="thread_platform.hpp"' -pthread \
      -fsanitize=address,undefined -fno-sanitize-recover=all "tests/cpp/$test.cpp" -o "$out/test"
    timeout 120 "$out/test"
  done
}

with_gpu_compilers() {
  for source in examples/{plain_cuda/primes,pytorch/hits,graph_search/main}.cu tests/gpu/{host_ends,neighbours,own_memory}.cu; do
    echo "cpp: nvcc compiles $source"
    "$CUDA_PREFIX/bin/nvcc" -std=c++17 -Iinclude -arch=sm_90 -Werror all-warnings -Xcompiler -Wall,-Wextra,-Werror \
      -c "$source" -o "$out/program.o"
  done

  echo "cpp: CMake builds the proxy from an installed prefix, and raises its standard to C++17"
  cmake -B "$out/headers" >/dev/null
  cmake --install "$out/headers" --prefix "$out/prefix" >/dev/null
  cmake -S examples/cpp_proxy -B "$out/proxy" -DCMAKE_PREFIX_PATH="$out/prefix" -DCMAKE_CXX_COMPILER=g++ \
    -DCMAKE_CUDA_COMPILER="$CUDA_PREFIX/bin/nvcc" -DCMAKE_CUDA_ARCHITECTURES=90 -DCMAKE_CUDA_STANDARD=14 \
    -DCMAKE_CXX_FLAGS="${warnings[*]}" -DCMAKE_CUDA_FLAGS="-Werror all-warnings" >/dev/null
  cmake --build "$out/proxy" --parallel 2

  echo "cpp: CMake refuses another minor version"
  mkdir "$out/older"
  printf 'cmake_minimum_required(VERSION 3.18)\nproject(older NONE)\nfind_package(wavequeue 0.0 REQUIRED)\n' >"$out/older/CMakeLists.txt"
  errors=$(cmake -S "$out/older" -B "$out/older" -DCMAKE_PREFIX_PATH="$out/prefix" 2>&1 || true)
  [[ $errors == *"considered but not accepted"* ]]

  echo "cpp: the same proxy builds for HIP"
  hip=(-std=c++17 -I"$out/prefix/include" -D__HIP_PLATFORM_AMD__ -Wall -Wextra -Werror)
  clang++-19 "${hip[@]}" -x hip --offload-arch=gfx90a --rocm-device-lib-path=/usr/lib/x86_64-linux-gnu/amdgcn/bitcode \
    -O2 -fPIC -c examples/cpp_proxy/kernel.cu -o "$out/kernel.o"
  g++ "${hip[@]}" examples/cpp_proxy/main.cpp "$out/kernel.o" -lamdhip64 -pthread -o "$out/hip_proxy"

  echo "cpp: the graph search and the host's Control build for HIP"
  clang++-19 "${hip[@]}" -x hip --offload-arch=gfx90a --rocm-device-lib-path=/usr/lib/x86_64-linux-gnu/amdgcn/bitcode \
    -O2 -Iexamples -c tests/cpp/control.hip -o /dev/null
}

without_a_gpu_compiler &
with_gpu_compilers
wait $!

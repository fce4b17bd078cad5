# The device header on AMD GPUs, as clang compiles it and an interpreter runs it. It needs no GPU.
# Debian's Python, which is built with profile-guided optimization.
python=/usr/bin/python3

echo "amd: every case, on every target"
$python tests/amd/run.py

echo "amd: waves of 64 lanes on a chip whose permute reaches 32"
$python tests/amd/run.py --target gfx1030-wave64 --seeds 2 to_device/

echo "amd: the cases can fail"
$python tests/amd/planted_faults.py

echo "amd: clang 22, which has no __AMDGCN_WAVEFRONT_SIZE__, compiles every template"
hip=(clang-22 -x hip -std=c++17 -nogpuinc -nogpulib --cuda-device-only --offload-arch=gfx90a)
macros=$("${hip[@]}" -E -dM - </dev/null)
[[ $macros == *__AMDGCN__* && $macros != *__AMDGCN_WAVEFRONT_SIZE* ]]
"${hip[@]}" -Iinclude -O2 -Wall -Wextra -Werror -S -o /dev/null tests/gpu/kernels/every_template.cu

// wavequeue's device side, for CUDA C++ (nvcc or NVRTC, sm_70 or later) and HIP. It needs C++17 and
// no other header. A plain C++ compiler can include it too, to make handles. host.hpp has the host's
// ends of streams. docs/gpu.md is the manual, and says which names are public.
//
// SPDX-License-Identifier: MIT OR Apache-2.0
#ifndef WAVEQUEUE_HPP
#define WAVEQUEUE_HPP

#include "platform.hpp"
#include "copy.hpp"
#include "deadline.hpp"
#include "group.hpp"
#include "outcome.hpp"
#include "queue.hpp"
#include "try_queue.hpp"
#include "seed.hpp"
#include "stream_producer.hpp"
#include "stream_consumer.hpp"
#include "pool.hpp"
#include "heap.hpp"
#include "host_consumer.hpp"
#include "host_control.hpp"

#endif

// The host's ends of streams, over the caller's memory: host::Consumer and host::Producer. It needs only
// a C++17 compiler, includes nothing from a vendor and never calls a driver. docs/gpu.md is the manual.
//
// SPDX-License-Identifier: MIT OR Apache-2.0
#ifndef WAVEQUEUE_HOST_HPP
#define WAVEQUEUE_HOST_HPP

#include "host_from_device.hpp"
#include "host_to_device.hpp"

#endif

#include "pool.hpp"

ON_EVERY_GROUP(take) { use(pool(job).take(group, Deadline::after(job.nanoseconds)), call); }

#include "pool.hpp"

ON_EVERY_GROUP(take) { use(pool(job).take(group), call); }
ON_EVERY_GROUP(try_take) { use(pool(job).try_take(group), call); }

ON_EVERY_GROUP(travel) { use(pool(job).adopt(group, pool(job).take(group).into_base(group)), call); }

// The pool's owner on the host does this with a copy.
KERNEL(abort, platform::store<Order::relaxed, Scope::device>(&pool(job).state->aborted, 1))

// rte_ring in its default mode, many producers and many consumers. It needs no EAL.
#include <rte_ring.h>
#include <stdlib.h>

struct rte_ring *ring_new(unsigned slots) {
    struct rte_ring *ring = aligned_alloc(128, rte_ring_get_memsize(slots));
    return ring && rte_ring_init(ring, "bench", slots, 0) == 0 ? ring : NULL;
}

void ring_free(struct rte_ring *ring) { free(ring); }

unsigned ring_push(struct rte_ring *ring, const uint64_t *items, unsigned count) {
    return rte_ring_mp_enqueue_burst_elem(ring, items, sizeof *items, count, NULL);
}

unsigned ring_pop(struct rte_ring *ring, uint64_t *items, unsigned count) {
    return rte_ring_mc_dequeue_burst_elem(ring, items, sizeof *items, count, NULL);
}

//! Models of queues and pools again, with each thread on a GPU of its own.

macro_rules! between_gpus {
    ($($module:ident::$model:ident,)*) => {$(
        #[test]
        fn $model() {
            crate::scopes::between_gpus(crate::$module::$model);
        }
    )*};
}

between_gpus! {
    queue::two_producers,
    queue::a_full_ring_and_a_second_lap,
    queue::close_races_push_and_pop,
    queue::close_races_a_push_that_waits_for_a_pop,
    queue::abort_ends_a_wait,
    queue::a_seed_races_a_push_for_the_last_slots,
    queue::a_close_does_not_cut_a_seed_short,
    try_queue::try_push_on_a_full_ring_races_try_pop,
    try_queue::a_miss_does_not_hide_a_slot,
    try_queue::a_miss_does_not_hide_an_item_from_a_pop_of_some,
    try_queue::close_races_try_push,
    in_place::a_wave_fills_a_slot_on_its_second_lap,
    pool::two_lanes_share_a_pool_of_one,
    pool::a_deadline_races_take,
    pool::an_abort_frees_a_taker_and_the_giver_behind_it,
    pool::a_base_travels_while_a_lane_keeps_its_lease,
    pool::a_base_is_adopted_once,
    tickets::an_abort_ends_a_line_of_takers,
    tickets::counted_takes_share_a_pool_of_one,
    tickets::two_tries_get_two_buffers,
}

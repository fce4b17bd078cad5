//! Checks of the checker: what scopes and fences order, and what they must not.

use crate::harness::{Depth::Unbounded, explore, spawn};
use crate::platform::{Cell, device_word, start_execution};
use crate::scopes::Scope::{self, Device, System};
use crate::scopes::{self, Address, fence, host_load, host_store, load, store, update};
use std::panic::catch_unwind;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

#[derive(Debug, PartialEq)]
enum Verdict {
    Ordered,
    Race,
}
use Verdict::{Ordered, Race};

fn pinned_word() -> Address {
    let word = device_word();
    scopes::pin(word);
    word
}

/// The two flags of a message. The sender raises the first, and a relay may raise the second.
#[derive(Clone, Copy)]
struct Flags(Address, Address);

/// One thread writes a cell and calls `send`. Another calls `relay`. A third reads the cell if
/// `receive` says that it has come.
fn pass_a_message(
    words: [fn() -> Address; 2],
    send: impl Fn(Flags) + Copy + Send + Sync + 'static,
    relay: impl Fn(Flags) + Copy + Send + Sync + 'static,
    receive: impl Fn(Flags) -> bool + Copy + Send + Sync + 'static,
) -> Verdict {
    let model = move || {
        start_execution();
        let (cell, flags) = (Cell::new(), Flags(words[0](), words[1]()));
        let sender = spawn(move || {
            cell.set(7);
            send(flags);
        });
        let _relay = spawn(move || relay(flags));
        let message = receive(flags).then(|| cell.get());
        sender.join();
        message
    };
    match catch_unwind(std::panic::AssertUnwindSafe(|| explore("_", Unbounded, model))) {
        Ok(outcomes) => {
            assert_eq!(outcomes, [None, Some(7)].into());
            Ordered
        }
        Err(panic) => {
            let why = panic.downcast_ref::<String>().expect("loom's report");
            assert!(why.contains("Causality violation"), "{why}");
            Race
        }
    }
}

fn no_relay(_: Flags) {}

/// A relaxed load and an acquire fence, if the flag is up.
fn is_up(flag: Address, scope: Scope) -> bool {
    (load(flag, Relaxed, System) == 1).then(|| fence(Acquire, scope)).is_some()
}

/// A release fence and a relaxed store.
fn raise(flag: Address, scope: Scope) {
    fence(Release, scope);
    store(flag, 1, Relaxed, System);
}

#[test]
#[should_panic(expected = "pinned memory is below system scope")]
fn a_load_of_pinned_memory_needs_system_scope() {
    explore("_", Unbounded, || load(pinned_word(), Relaxed, Device));
}

#[test]
#[should_panic(expected = "pinned memory is below system scope")]
fn a_store_to_pinned_memory_needs_system_scope() {
    explore("_", Unbounded, || store(pinned_word(), 1, Relaxed, Device));
}

#[test]
#[should_panic(expected = "pinned memory is below system scope")]
fn an_update_of_pinned_memory_needs_system_scope() {
    explore("_", Unbounded, || update(pinned_word(), Relaxed, Device, Some));
}

#[test]
#[should_panic(expected = "the host reads device memory")]
fn the_host_cannot_reach_device_memory() {
    explore("_", Unbounded, || host_load(device_word(), Relaxed));
}

#[test]
fn fences_of_either_scope_order_two_threads_of_the_device() {
    for (release, acquire) in [(Device, Device), (Device, System), (System, Device)] {
        let send = move |flags: Flags| raise(flags.0, release);
        let receive = move |flags: Flags| is_up(flags.0, acquire);
        assert_eq!(pass_a_message([device_word; 2], send, no_relay, receive), Ordered);
    }
}

#[test]
fn a_fence_orders_only_from_its_own_side() {
    let send = |flags: Flags| raise(flags.0, Device);
    let receive = |flags: Flags| is_up(flags.0, Device);
    let send_early = |flags: Flags| {
        store(flags.0, 1, Relaxed, Device);
        fence(Release, Device);
    };
    let receive_late = |flags: Flags| {
        fence(Acquire, Device);
        load(flags.0, Relaxed, Device) == 1
    };
    assert_eq!(pass_a_message([device_word; 2], send_early, no_relay, receive), Race);
    assert_eq!(pass_a_message([device_word; 2], send, no_relay, receive_late), Race);
}

#[test]
fn an_update_continues_a_release_and_a_store_ends_it() {
    let send = |flags: Flags| raise(flags.0, Device);
    let receive = |flags: Flags| load(flags.0, Acquire, Device) == 2;
    let by_update =
        |flags: Flags| _ = update(flags.0, Relaxed, Device, |old| (old == 1).then_some(2));
    let by_store = |flags: Flags| {
        if load(flags.0, Relaxed, Device) == 1 {
            store(flags.0, 2, Relaxed, Device);
        }
    };
    assert_eq!(pass_a_message([device_word; 2], send, by_update, receive), Ordered);
    assert_eq!(pass_a_message([device_word; 2], send, by_store, receive), Race);
}

#[test]
fn only_system_scope_releases_to_the_host() {
    for (scope, verdict) in [(System, Ordered), (Device, Race)] {
        let send = move |flags: Flags| raise(flags.0, scope);
        let receive = |flags: Flags| host_load(flags.0, Acquire) == 1;
        assert_eq!(pass_a_message([pinned_word; 2], send, no_relay, receive), verdict);
    }
}

#[test]
fn only_system_scope_acquires_from_the_host() {
    for (scope, verdict) in [(System, Ordered), (Device, Race)] {
        let send = |flags: Flags| host_store(flags.0, 1, Release);
        let receive = move |flags: Flags| is_up(flags.0, scope);
        assert_eq!(pass_a_message([pinned_word; 2], send, no_relay, receive), verdict);
    }
}

#[test]
fn a_system_fence_passes_on_what_its_thread_acquired_on_the_device() {
    let send = |flags: Flags| raise(flags.0, Device);
    let relay = |flags: Flags| _ = is_up(flags.0, Device).then(|| raise(flags.1, System));
    let receive = |flags: Flags| host_load(flags.1, Acquire) == 1;
    assert_eq!(pass_a_message([device_word, pinned_word], send, relay, receive), Ordered);
}

/// The relay never acquires the first flag, so no fence in the receiver can order the message.
#[test]
fn an_acquire_fence_leaves_out_what_another_thread_read() {
    fn verdict(first: fn() -> Address, receivers_fence: fn()) -> Verdict {
        let send = |flags: Flags| store(flags.0, 1, Release, System);
        let relay = |flags: Flags| {
            if load(flags.0, Relaxed, System) == 1 {
                store(flags.1, 1, Release, Device);
            }
        };
        let receive = move |flags: Flags| {
            (load(flags.1, Acquire, Device) == 1).then(receivers_fence).is_some()
        };
        pass_a_message([first, device_word], send, relay, receive)
    }
    for first in [device_word, pinned_word] {
        assert_eq!(verdict(first, || ()), Race);
        assert_eq!(verdict(first, || loom::sync::atomic::fence(Acquire)), Ordered, "loom's fault");
        assert_eq!(verdict(first, || fence(Acquire, System)), Race);
    }
}

#[test]
fn between_gpus_both_fences_need_system_scope() {
    let verdicts =
        [[System, System], [System, Device], [Device, System]].map(|[sender, receiver]| {
            let send = move |flags: Flags| {
                fence(Release, sender);
                store(flags.0, 1, Relaxed, System);
            };
            let receive = move |flags: Flags| {
                let has_come = load(flags.0, Relaxed, System) == 1;
                fence(Acquire, receiver);
                has_come
            };
            scopes::between_gpus(|| pass_a_message([device_word; 2], send, no_relay, receive))
        });
    assert_eq!(verdicts, [Ordered, Race, Race]);
}

#[test]
#[should_panic = "two GPUs reach a word"]
fn between_gpus_an_access_needs_system_scope() {
    let model = || {
        start_execution();
        let word = device_word();
        store(word, 1, Relaxed, Device);
        spawn(move || load(word, Relaxed, System)).join()
    };
    scopes::between_gpus(|| explore("_", Unbounded, model));
}

//! iceoryx2's publish-subscribe, with one publisher, one subscriber, and samples used in place.

use crate::messages::{Payload, Tally, Transport, fill};
use crate::retry::{retry, retry_for};
use iceoryx2::prelude::*;
use iceoryx2::service::port_factory::publish_subscribe::PortFactory;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

pub struct Iceoryx;

/// Each process opens the service for itself, after the fork.
#[derive(Clone)]
pub struct Address {
    name: ServiceName,
    depth: usize,
}

impl Address {
    fn open<const WORDS: usize>(&self) -> PortFactory<ipc::Service, Payload<WORDS>, ()> {
        let node = NodeBuilder::new().signal_handling_mode(SignalHandlingMode::Disabled);
        let node = node.config(&Config::default()).create::<ipc::Service>().unwrap();
        node.service_builder(&self.name)
            .publish_subscribe::<Payload<WORDS>>()
            .max_publishers(1)
            .max_subscribers(1)
            .history_size(0)
            .enable_safe_overflow(false)
            .subscriber_max_buffer_size(self.depth)
            .open_or_create()
            .unwrap()
    }
}

impl<const WORDS: usize> Transport<WORDS, 1> for Iceoryx {
    type Address = Address;

    fn create(depth: usize) -> [Address; 2] {
        static SERVICES: AtomicU64 = AtomicU64::new(0);
        set_log_level(LogLevel::Error);
        let name = format!("compare-cpu/{}/{}", std::process::id(), SERVICES.fetch_add(1, Relaxed));
        let address = Address { name: ServiceName::new(&name).unwrap(), depth };
        [address.clone(), address]
    }

    fn sender(address: Address) -> impl FnMut(u64) {
        let service = address.open::<WORDS>();
        let publisher = service.publisher_builder();
        let publisher = publisher.backpressure_strategy(BackpressureStrategy::RetryUntilDelivered);
        let publisher = publisher.create().unwrap();
        let send = move |number| {
            let mut sample = publisher.loan_uninit().unwrap();
            // SAFETY: shared memory is initialised, and the payload is filled before it is sent.
            let sample = unsafe {
                fill(sample.payload_mut().assume_init_mut(), number);
                sample.assume_init()
            };
            sample.send().unwrap()
        };
        // Until the subscriber's first call, a full buffer refuses a sample instead of waiting.
        move |number| _ = retry(|| send(number))
    }

    fn receiver(address: Address) -> impl FnMut() -> Tally {
        let subscriber = address.open::<WORDS>().subscriber_builder().create().unwrap();
        move || Tally::of([retry_for(|| subscriber.receive().unwrap()).payload()])
    }
}

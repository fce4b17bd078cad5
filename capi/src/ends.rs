//! Joining, asking about, closing and leaving a queue's two ends.

use crate::arguments::{not_null, output};
use crate::error::{Failure, Result, fail, guard};
use crate::segment::Segment;
use crate::status::Status::{self, *};
use std::ffi::c_int;
use std::mem::MaybeUninit;
use wavequeue::shm::bindings::{Readiness, Selectable};
use wavequeue::shm::untyped;
use wavequeue::{Select, message};

/// The end that items or messages go in at.
pub struct Producer {
    readiness: Readiness,
    pub end: End<untyped::Producer, message::Producer>,
}

/// The end that items or messages come out at.
pub struct Consumer {
    readiness: Readiness,
    pub end: End<untyped::Consumer, message::Consumer>,
}

/// An end of either kind of queue.
pub enum End<I, M> {
    Items(I),
    Messages(M),
}

/// Evaluates `$call` for either kind of end, with `$ring` as the handle that has the calls they share.
macro_rules! either {
    ($handle:expr, |$ring:ident| $call:expr) => {
        match &$handle.end {
            $crate::ends::End::Items(items) => {
                let $ring = items.ring();
                $call
            }
            $crate::ends::End::Messages($ring) => $call,
        }
    };
}
pub(crate) use either;

// C shares these between threads, where no compiler checks it.
const _: () = {
    const fn is_shareable<T: Send + Sync>() {}
    is_shareable::<(Segment, Producer, Consumer)>();
};

fn mismatch(wanted: &str, held: &str) -> Failure {
    fail(
        WAVEQUEUE_MISMATCH,
        format_args!("this call is for {wanted}, and the segment holds {held}"),
    )
}

impl<I, M> End<I, M> {
    pub fn items(&self) -> Result<&I> {
        match self {
            Self::Items(end) => Ok(end),
            Self::Messages(_) => Err(mismatch("items", "messages")),
        }
    }

    pub fn messages(&self) -> Result<&M> {
        match self {
            Self::Items(_) => Err(mismatch("messages", "items")),
            Self::Messages(end) => Ok(end),
        }
    }
}

impl Producer {
    pub fn of_items(producer: Option<&Self>) -> Result<&untyped::Producer> {
        not_null(producer, "producer")?.end.items()
    }

    pub fn of_messages(producer: Option<&Self>) -> Result<&message::Producer> {
        not_null(producer, "producer")?.end.messages()
    }
}

impl Consumer {
    pub fn of_items(consumer: Option<&Self>) -> Result<&untyped::Consumer> {
        not_null(consumer, "consumer")?.end.items()
    }

    pub fn of_messages(consumer: Option<&Self>) -> Result<&message::Consumer> {
        not_null(consumer, "consumer")?.end.messages()
    }
}

impl Selectable for Producer {
    fn add_to(&self, select: &mut Select) {
        either!(self, |tx| select.producer(tx));
    }
}

impl Selectable for Consumer {
    fn add_to(&self, select: &mut Select) {
        either!(self, |rx| select.consumer(rx));
    }
}

impl AsRef<Readiness> for Producer {
    fn as_ref(&self) -> &Readiness {
        &self.readiness
    }
}

impl AsRef<Readiness> for Consumer {
    fn as_ref(&self) -> &Readiness {
        &self.readiness
    }
}

/// Like [`guard`], for a call that moves items or messages, after which the descriptor may have to change.
pub fn transfer(
    handle: Option<&(impl Selectable + AsRef<Readiness>)>,
    body: impl FnOnce() -> Result,
) -> Status {
    guard(|| {
        let result = body();
        if let Some(handle) = handle {
            handle.as_ref().refresh(handle, result.is_err());
        }
        result
    })
}

/// Joins the producers. The handle takes one of the segment's 1,023 seats, and one file descriptor.
#[unsafe(no_mangle)]
pub extern "C" fn wavequeue_producer_new(
    segment: Option<&Segment>,
    producer: Option<&mut MaybeUninit<Option<Box<Producer>>>>,
) -> Status {
    guard(|| {
        let producer = output(producer, None, "producer")?;
        let end = match not_null(segment, "segment")? {
            Segment::Items(segment) => End::Items(segment.producer()?),
            Segment::Messages(segment) => End::Messages(segment.producer()?),
        };
        *producer = Some(Box::new(Producer { readiness: Readiness::default(), end }));
        Ok(())
    })
}

/// Joins the consumers, in the same way.
#[unsafe(no_mangle)]
pub extern "C" fn wavequeue_consumer_new(
    segment: Option<&Segment>,
    consumer: Option<&mut MaybeUninit<Option<Box<Consumer>>>>,
) -> Status {
    guard(|| {
        let consumer = output(consumer, None, "consumer")?;
        let end = match not_null(segment, "segment")? {
            Segment::Items(segment) => End::Items(segment.consumer()?),
            Segment::Messages(segment) => End::Messages(segment.consumer()?),
        };
        *consumer = Some(Box::new(Consumer { readiness: Readiness::default(), end }));
        Ok(())
    })
}

/// A descriptor for epoll, poll or select. It is readable while there is room for one item, or for the last
/// message that this handle was refused as WAVEQUEUE_FULL, and once a call would fail for good. The handle's
/// own calls keep it up to date: do not read or close it. It lasts until the handle is freed. A forked child
/// does not inherit it, and asks again.
#[unsafe(no_mangle)]
pub extern "C" fn wavequeue_producer_descriptor(
    producer: Option<&Producer>,
    descriptor: Option<&mut MaybeUninit<c_int>>,
) -> Status {
    guard(|| {
        let (descriptor, producer) =
            (output(descriptor, -1, "descriptor")?, not_null(producer, "producer")?);
        *descriptor = producer.readiness.descriptor(producer)?;
        Ok(())
    })
}

/// The same for a consumer. It is readable while there is an item or a message, and once a call would fail
/// for good.
#[unsafe(no_mangle)]
pub extern "C" fn wavequeue_consumer_descriptor(
    consumer: Option<&Consumer>,
    descriptor: Option<&mut MaybeUninit<c_int>>,
) -> Status {
    guard(|| {
        let (descriptor, consumer) =
            (output(descriptor, -1, "descriptor")?, not_null(consumer, "consumer")?);
        *descriptor = consumer.readiness.descriptor(consumer)?;
        Ok(())
    })
}

/// How much of the capacity is in use: a number of items, or of bytes for a queue of messages.
#[unsafe(no_mangle)]
pub extern "C" fn wavequeue_producer_len(
    producer: Option<&Producer>,
    len: Option<&mut MaybeUninit<usize>>,
) -> Status {
    guard(|| {
        let (len, producer) = (output(len, 0, "len")?, not_null(producer, "producer")?);
        *len = either!(producer, |tx| tx.len());
        Ok(())
    })
}

/// The same, from a consumer.
#[unsafe(no_mangle)]
pub extern "C" fn wavequeue_consumer_len(
    consumer: Option<&Consumer>,
    len: Option<&mut MaybeUninit<usize>>,
) -> Status {
    guard(|| {
        let (len, consumer) = (output(len, 0, "len")?, not_null(consumer, "consumer")?);
        *len = either!(consumer, |rx| rx.len());
        Ok(())
    })
}

/// Whether the queue has had consumers, and has none now.
#[unsafe(no_mangle)]
pub extern "C" fn wavequeue_producer_is_deserted(
    producer: Option<&Producer>,
    is_deserted: Option<&mut MaybeUninit<bool>>,
) -> Status {
    guard(|| {
        let (is_deserted, producer) =
            (output(is_deserted, false, "is_deserted")?, not_null(producer, "producer")?);
        *is_deserted = either!(producer, |tx| tx.is_deserted());
        Ok(())
    })
}

/// Whether the queue has had producers, and has none now.
#[unsafe(no_mangle)]
pub extern "C" fn wavequeue_consumer_is_deserted(
    consumer: Option<&Consumer>,
    is_deserted: Option<&mut MaybeUninit<bool>>,
) -> Status {
    guard(|| {
        let (is_deserted, consumer) =
            (output(is_deserted, false, "is_deserted")?, not_null(consumer, "consumer")?);
        *is_deserted = either!(consumer, |rx| rx.is_deserted());
        Ok(())
    })
}

/// Closes the queue for good, for every process, and wakes all who wait on it. Consumers still get all
/// that was accepted. The handle must still be freed.
#[unsafe(no_mangle)]
pub extern "C" fn wavequeue_producer_close(producer: Option<&Producer>) -> Status {
    guard(|| {
        either!(not_null(producer, "producer")?, |tx| tx.close());
        Ok(())
    })
}

/// The same, from a consumer.
#[unsafe(no_mangle)]
pub extern "C" fn wavequeue_consumer_close(consumer: Option<&Consumer>) -> Status {
    guard(|| {
        either!(not_null(consumer, "consumer")?, |rx| rx.close());
        Ok(())
    })
}

/// Leaves the producers. The queue stays open.
#[unsafe(no_mangle)]
pub extern "C" fn wavequeue_producer_free(producer: Option<Box<Producer>>) -> Status {
    guard(|| not_null(producer, "producer").map(drop))
}

/// Leaves the consumers. The queue stays open, and keeps what is in it.
#[unsafe(no_mangle)]
pub extern "C" fn wavequeue_consumer_free(consumer: Option<Box<Consumer>>) -> Status {
    guard(|| not_null(consumer, "consumer").map(drop))
}

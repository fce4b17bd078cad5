//! The forms of call: what each asks of a sequential queue, and how it is made through the public API.

use super::scenario::Caller;
use crate::harness::MOMENT;
use wavequeue::{Batch, Draft, Mask, Position, PushError, Refusal, Select};
use {Manner::*, Request::*};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Producer,
    Consumer,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Request {
    /// This many items, all at once.
    Push(usize),
    /// The same, through a draft.
    Write(usize),
    /// A draft of one slot, which is dropped.
    Abandon,
    Force,
    /// This many items, all at once, unless the queue is closed.
    Pop(usize),
    /// One item or two.
    PopSome,
    /// A batch of one item or two.
    Read,
    /// The same, whose items are left in the queue.
    Peek,
    Ready(Side),
    /// That the items with which the queue started have been popped.
    Handled,
    Close,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Manner {
    Blocking,
    Try,
    /// Its time may run out at any point.
    Timed,
    /// Its time runs out only after the first probe.
    Late,
    /// A future that is polled again after each wakeup.
    Awaited,
    /// A future that is dropped after its first poll.
    Dropped,
    /// A future that is kept after its first poll, and never polled again.
    Unpolled,
}

impl Manner {
    pub fn is_async(self) -> bool {
        matches!(self, Awaited | Dropped | Unpolled)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Reply {
    /// The position of the last item.
    Pushed(u64),
    Got(Vec<u8>),
    /// Whether `force_push` pushed its item, and what it took out.
    Forced(bool, Option<u8>),
    Done,
    /// The name of the refusal.
    Refused(String),
    /// A future's only poll did not complete it.
    Pending,
}

#[derive(Debug)]
pub struct Form {
    pub name: &'static str,
    pub request: Request,
    pub manner: Manner,
    pub call: fn(&Caller) -> Reply,
}

impl Form {
    pub fn named(name: &str) -> &'static Self {
        FORMS.iter().find(|form| form.name == name).expect("no form has this name")
    }
}

const WAVE: Mask = Mask::first(2);

fn reply<T>(result: Result<T, impl Into<Refusal>>, done: impl FnOnce(T) -> Reply) -> Reply {
    result.map_or_else(|error| Reply::Refused(format!("{:?}", error.into())), done)
}

fn pushed(result: Result<Position, impl Into<Refusal>>) -> Reply {
    reply(result, |position| Reply::Pushed(position.get()))
}

fn popped(result: Result<u8, Refusal>) -> Reply {
    reply(result, |item| Reply::Got(vec![item]))
}

fn done<T>(result: Result<T, Refusal>) -> Reply {
    reply(result, |_| Reply::Done)
}

fn wave(pop: impl FnOnce(&mut [u8]) -> Result<Mask, Refusal>) -> Reply {
    let mut lanes = [0; 2];
    reply(pop(&mut lanes), |mask| Reply::Got(lanes[..mask.count()].into()))
}

fn write(me: &Caller, draft: Result<Draft<'_, u8>, Refusal>) -> Reply {
    reply(draft, |mut draft| {
        draft.fill(me.items);
        pushed(draft.commit())
    })
}

fn read(batch: Result<Batch<'_, u8>, Refusal>, keeps: bool) -> Reply {
    reply(batch, |mut batch| {
        let items = batch.iter().copied().collect();
        if keeps {
            batch.truncate(0);
        }
        Reply::Got(items)
    })
}

fn force_push(me: &Caller) -> Reply {
    let refused = |error: PushError<(u8, Option<u8>)>| match error.into_inner() {
        (_, Some(oldest)) => Reply::Forced(false, Some(oldest)),
        (_, None) => done::<()>(Err(error.refusal())),
    };
    me.tx().force_push(me.items[0]).map_or_else(refused, |oldest| Reply::Forced(true, oldest))
}

fn select(add: impl FnOnce(&mut Select) -> usize) -> Reply {
    let mut select = Select::new();
    add(&mut select);
    done(select.ready())
}

fn push_async(me: &Caller) -> Reply {
    me.drive(async { pushed(me.tx().push_async(me.items[0]).await) })
}

fn pop_async(me: &Caller) -> Reply {
    me.drive(async { popped(me.rx().pop_async().await) })
}

fn push_wave_async(me: &Caller) -> Reply {
    me.drive(async { pushed(me.tx().push_wave_async(WAVE, &me.items).await) })
}

fn pop_wave_async(me: &Caller) -> Reply {
    me.drive(async {
        let mut lanes = [0; 2];
        let mask = me.rx().pop_wave_async(WAVE, &mut lanes).await;
        reply(mask, |mask| Reply::Got(lanes[..mask.count()].into()))
    })
}

fn write_async(me: &Caller) -> Reply {
    me.drive(async { write(me, me.tx().write_async(1).await) })
}

fn read_async(me: &Caller) -> Reply {
    me.drive(async { read(me.rx().read_async(2).await, false) })
}

const fn form(
    name: &'static str,
    request: Request,
    manner: Manner,
    call: fn(&Caller) -> Reply,
) -> Form {
    Form { name, request, manner, call }
}

pub static FORMS: &[Form] = &[
    form("push", Push(1), Blocking, |me| pushed(me.tx().push(me.items[0]))),
    form("try_push", Push(1), Try, |me| pushed(me.tx().try_push(me.items[0]))),
    form("push_timeout", Push(1), Timed, |me| pushed(me.tx().push_timeout(me.items[0], MOMENT))),
    form("push_timeout late", Push(1), Late, |me| {
        pushed(me.tx().push_timeout(me.items[0], MOMENT))
    }),
    form("push_async", Push(1), Awaited, push_async),
    form("push_async dropped", Push(1), Dropped, push_async),
    form("push_async unpolled", Push(1), Unpolled, push_async),
    form("push_wave", Push(2), Blocking, |me| pushed(me.tx().push_wave(WAVE, &me.items))),
    form("try_push_wave", Push(2), Try, |me| pushed(me.tx().try_push_wave(WAVE, &me.items))),
    form("push_wave_timeout", Push(2), Timed, |me| {
        pushed(me.tx().push_wave_timeout(WAVE, &me.items, MOMENT))
    }),
    form("push_wave_async", Push(2), Awaited, push_wave_async),
    form("push_wave_async dropped", Push(2), Dropped, push_wave_async),
    form("push_wave_async unpolled", Push(2), Unpolled, push_wave_async),
    form("write", Write(1), Blocking, |me| write(me, me.tx().write(1))),
    form("write two", Write(2), Blocking, |me| write(me, me.tx().write(2))),
    form("write dropped", Abandon, Blocking, |me| done(me.tx().write(1))),
    form("write_async", Write(1), Awaited, write_async),
    form("write_async unpolled", Write(1), Unpolled, write_async),
    form("force_push", Force, Try, force_push),
    form("select a producer", Ready(Side::Producer), Blocking, |me| {
        select(|it| it.producer(me.tx()))
    }),
    form("wait_handled", Handled, Blocking, |me| done(me.tx().wait_handled(me.position()))),
    form("pop", Pop(1), Blocking, |me| popped(me.rx().pop())),
    form("try_pop", Pop(1), Try, |me| popped(me.rx().try_pop())),
    form("pop_timeout", Pop(1), Timed, |me| popped(me.rx().pop_timeout(MOMENT))),
    form("pop_timeout late", Pop(1), Late, |me| popped(me.rx().pop_timeout(MOMENT))),
    form("pop_async", Pop(1), Awaited, pop_async),
    form("pop_async dropped", Pop(1), Dropped, pop_async),
    form("pop_async unpolled", Pop(1), Unpolled, pop_async),
    form("pop_wave", Pop(2), Blocking, |me| wave(|lanes| me.rx().pop_wave(WAVE, lanes))),
    form("try_pop_wave", Pop(2), Try, |me| wave(|lanes| me.rx().try_pop_wave(WAVE, lanes))),
    form("pop_wave_timeout", Pop(2), Timed, |me| {
        wave(|lanes| me.rx().pop_wave_timeout(WAVE, lanes, MOMENT))
    }),
    form("pop_wave_async", Pop(2), Awaited, pop_wave_async),
    form("pop_wave_async dropped", Pop(2), Dropped, pop_wave_async),
    form("pop_wave_async unpolled", Pop(2), Unpolled, pop_wave_async),
    form("pop_many", PopSome, Blocking, |me| {
        let mut items = Vec::new();
        reply(me.rx().pop_many(&mut items, 2), |_| Reply::Got(items))
    }),
    form("read", Read, Blocking, |me| read(me.rx().read(2), false)),
    form("read and keep", Peek, Blocking, |me| read(me.rx().read(2), true)),
    form("read_async", Read, Awaited, read_async),
    form("read_async unpolled", Read, Unpolled, read_async),
    form("select a consumer", Ready(Side::Consumer), Blocking, |me| {
        select(|it| it.consumer(me.rx()))
    }),
    form("close", Close, Try, |me| {
        me.tx().close();
        Reply::Done
    }),
];

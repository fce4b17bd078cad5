//! The text that the command prints.

use crate::processes::{Attached, Process};
use crate::segment::{FOLDER, Kind, Problem, Seat, Segment, WORD};

/// One line for each segment, and then one for each file that cannot be shown.
pub fn table<'a>(files: impl Iterator<Item = (&'a str, Result<Segment, Problem>)>) -> String {
    let (mut rows, mut problems) =
        (vec![["NAME", "KIND", "CAPACITY", "LENGTH", "STATE"].map(String::from)], String::new());
    for (name, segment) in files {
        match segment {
            Ok(segment) => rows.push([
                printable(name),
                kind(&segment),
                amount(&segment, segment.capacity),
                amount(&segment, segment.len),
                state(&segment).into(),
            ]),
            // It has just been removed.
            Err(Problem::NotFound) => {}
            Err(problem) => problems += &format!("{}: {problem}\n", printable(name)),
        }
    }
    let width =
        |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let [a, b, c, d] = [0, 1, 2, 3].map(width);
    let line = |[name, kind, capacity, len, state]: &[String; 5]| {
        format!("{name:a$}  {kind:b$}  {capacity:c$}  {len:d$}  {state}\n")
    };
    let table = match rows.len() {
        1 => format!("{FOLDER} has no segments that can be shown.\n"),
        _ => rows.iter().map(line).collect(),
    };
    if problems.is_empty() { table } else { format!("{table}\n{problems}") }
}

pub fn details(segment: &Segment, attached: &Attached) -> String {
    let used = amount(segment, segment.len);
    let length = match (segment.kind == Kind::Messages).then(|| segment.count_messages()) {
        None => used,
        Some(Some(count)) => format!("{}, in {used}", counted(count, "message")),
        Some(None) => format!("{used}; its messages are damaged, or moved while they were counted"),
    };
    let mut rows = vec![
        ("kind", kind(segment)),
        ("capacity", amount(segment, segment.capacity)),
        ("length", length),
        ("state", state(segment).into()),
    ];
    for (end, labels) in
        [["producers", "producers' end"], ["consumers", "consumers' end"]].into_iter().enumerate()
    {
        let mut present: Vec<_> = attached
            .processes
            .values()
            .filter(|process| process.is_at[end])
            .map(describe)
            .collect();
        if present.is_empty() {
            present.push(String::from(
                match (attached.is_occupied[end], segment.has_been_joined[end]) {
                    (true, _) => "some, which this user cannot see",
                    (false, true) => "none any more",
                    (false, false) => "none yet",
                },
            ));
        }
        rows.extend(
            present
                .into_iter()
                .enumerate()
                .map(|(rank, text)| (if rank == 0 { labels[0] } else { "" }, text)),
        );
        if segment.kind != Kind::Stream {
            rows.push((
                labels[1],
                segment.holders[end].map_or("free".into(), |seat| holder(seat, attached)),
            ));
        }
    }
    let unseen =
        attached.taken_seats.iter().filter(|&&seat| attached.occupant(seat).is_none()).count();
    if unseen > 0 {
        rows.push((
            "others",
            format!("{} of processes that this user cannot see", counted(unseen as u64, "handle")),
        ));
    }
    rows.iter().map(|(label, text)| format!("{label:16}{text}\n")).collect()
}

fn holder(seat: Seat, attached: &Attached) -> String {
    match attached.occupant(seat) {
        Some(process) => format!("held by {}", describe(process)),
        None if attached.taken_seats.contains(&seat) => {
            "held by a process that is alive, and that this user cannot see".into()
        }
        None => "held by a dead process; the next call there will free it".into(),
    }
}

fn describe(process: &Process) -> String {
    let state = if process.is_stopped { "stopped" } else { "alive" };
    format!("process {} ({}), {state}", process.id, printable(&process.name))
}

fn kind(segment: &Segment) -> String {
    match segment.kind {
        Kind::Queue => format!("queue of {}-byte items", segment.item_size),
        Kind::Stream => format!("GPU stream of {}-byte items", segment.item_size),
        Kind::Messages => "message queue".into(),
    }
}

fn amount(segment: &Segment, slots: u64) -> String {
    match segment.kind {
        Kind::Messages => counted(slots * WORD, "byte"),
        Kind::Queue | Kind::Stream => counted(slots, "item"),
    }
}

fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

fn state(segment: &Segment) -> &'static str {
    if segment.is_closed { "closed" } else { "open" }
}

/// Other users choose these names, so they must not reach the terminal as control characters.
fn printable(name: &str) -> String {
    name.replace(char::is_control, "?")
}

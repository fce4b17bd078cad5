//! The command, run on segments that the crate has made.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::process::{self, Child, Command};
use std::time::{Duration, Instant};
use std::{env, thread};
use wavequeue::shm::{self, MessageSegment, Segment, StreamSegment};

struct Name(String);

impl Name {
    fn new(purpose: &str) -> Self {
        Self(format!("wavequeue-command-{}-{purpose}", process::id()))
    }

    fn path(&self) -> String {
        format!("/dev/shm/{}", self.0)
    }

    fn overwrite(&self, offset: u64, bytes: &[u8]) {
        File::options().write(true).open(self.path()).unwrap().write_all_at(bytes, offset).unwrap();
    }
}

impl Drop for Name {
    fn drop(&mut self) {
        _ = shm::remove(&self.0);
    }
}

/// What it printed, with single spaces, or its complaint.
fn run(arguments: &[&str]) -> Result<String, String> {
    let output = Command::new(env!("CARGO_BIN_EXE_wavequeue")).args(arguments).output().unwrap();
    let text =
        |bytes| String::from_utf8(bytes).unwrap().split_whitespace().collect::<Vec<_>>().join(" ");
    match output.status.code() {
        Some(0) => Ok(text(output.stdout)),
        Some(1) => Err(text(output.stderr)),
        _ => panic!("{output:?}"),
    }
}

#[track_caller]
fn await_showing(name: &Name, expected: &str) -> String {
    let start = Instant::now();
    loop {
        let shown = run(&["show", &name.0]).unwrap();
        if shown.contains(expected) {
            return shown;
        }
        assert!(start.elapsed() < Duration::from_secs(20), "{expected:?} is not in {shown:?}");
        thread::sleep(Duration::from_millis(10));
    }
}

#[test]
fn each_kind_is_listed_and_shown_and_stays_as_it_was() {
    let names = ["queue", "mail", "stream"].map(Name::new);
    let tx = Segment::<u32>::create(&names[0].0, 10).unwrap().producer().unwrap();
    tx.push_slice(&[1, 2, 3]).unwrap();
    tx.close();
    let mail = MessageSegment::create(&names[1].0, 128).unwrap();
    let (tx, rx) = (mail.producer().unwrap(), mail.consumer().unwrap());
    // The two that are left lie on either side of the wrap.
    for left in [0, 0, 1, 1] {
        tx.push(&[7; 33]).unwrap();
        if left == 0 {
            drop(rx.read().unwrap());
        }
    }
    drop(rx);
    StreamSegment::<u64>::create(&names[2].0, 128).unwrap();
    // The stamp of a kernel's first push.
    names[2].overwrite(512, &1u32.to_ne_bytes());
    let contents = || names.each_ref().map(|name| fs::read(name.path()).unwrap());
    let before = contents();

    let list = run(&["list"]).unwrap();
    let rows = [
        "queue of 4-byte items 10 items 3 items closed",
        "message queue 128 bytes 96 bytes open",
        "GPU stream of 8-byte items 128 items 1 item open",
    ];
    for (name, row) in names.iter().zip(rows) {
        assert!(list.contains(&format!("{} {row}", name.0)), "{list}");
    }
    await_showing(&names[0], "length 3 items state closed");
    let shown = await_showing(&names[1], "length 2 messages, in 96 bytes");
    assert!(shown.contains(&format!("producers process {} (", process::id())), "{shown}");
    assert!(shown.contains("alive producers' end free consumers none any more"), "{shown}");
    await_showing(&names[2], "producers none yet consumers none yet");
    assert!(contents() == before);

    assert_eq!(run(&["remove", &names[0].0]), Ok(String::new()));
    for verb in ["show", "remove"] {
        assert!(run(&[verb, &names[0].0]).unwrap_err().contains("no segment has that name"));
    }
}

struct Holder(Child);

impl Drop for Holder {
    fn drop(&mut self) {
        self.0.kill().unwrap();
        self.0.wait().unwrap();
    }
}

/// The holder is this test again, with the name in its environment.
#[test]
fn the_holder_of_an_end_is_alive_then_stopped_then_dead() {
    if let Ok(name) = env::var("HOLD") {
        let rx = MessageSegment::open(&name).unwrap().consumer().unwrap();
        let _message = rx.read().unwrap();
        return thread::sleep(Duration::from_secs(60));
    }
    let name = Name::new("held");
    MessageSegment::create(&name.0, 64).unwrap().producer().unwrap().push(b"job").unwrap();
    let mut again = Command::new(env::current_exe().unwrap());
    again.arg("the_holder_of_an_end").env("HOLD", &name.0).stdout(process::Stdio::null());
    let holder = Holder(again.spawn().unwrap());
    let shown =
        await_showing(&name, &format!("consumers' end held by process {} (", holder.0.id()));
    assert!(shown.ends_with("alive"), "{shown}");
    // SAFETY: it only sends a signal to our child.
    unsafe { libc::kill(holder.0.id().cast_signed(), libc::SIGSTOP) };
    assert!(await_showing(&name, "stopped consumers' end held by process").ends_with("stopped"));
    drop(holder);
    await_showing(&name, "consumers' end held by a dead process");
}

#[test]
fn a_damaged_file_is_explained_and_can_be_removed() {
    let name = Name::new("damaged");
    for (offset, bytes, cause) in [
        (0, &[0; 8][..], "has not finished"),
        (8, &2u32.to_ne_bytes(), "format version 2"),
        (12, &[9; 4], "kind is unknown"),
        (16, &(1u64 << 62).to_ne_bytes(), "too short"),
        (24, &[0; 8], "size and alignment"),
        (32, &[0; 8], "capacity is out of range"),
        (128, &(11u64 << 16).to_ne_bytes(), "cursors are out of range"),
    ] {
        Segment::<u32>::create(&name.0, 10).unwrap();
        name.overwrite(offset, bytes);
        let complaint = run(&["show", &name.0]).unwrap_err();
        assert!(complaint.contains(cause), "{complaint}");
        assert!(run(&["list"]).unwrap().contains(complaint.trim_start_matches("wavequeue: ")));
        run(&["remove", &name.0]).unwrap();
    }
}

#[test]
fn another_programs_file_is_explained_and_left_alone() {
    let [text, pipe] = ["text", "pipe"].map(Name::new);
    fs::write(text.path(), "abc").unwrap();
    assert!(Command::new("mkfifo").arg(pipe.path()).status().unwrap().success());
    for name in [text, pipe] {
        for verb in ["show", "remove"] {
            assert!(run(&[verb, &name.0]).unwrap_err().contains("not a wavequeue segment"));
        }
        assert!(fs::exists(name.path()).unwrap());
    }
    assert!(run(&["show", "../null"]).unwrap_err().contains("not a segment's name"));
}

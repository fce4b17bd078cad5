//! Holds the handles against the header's, which the system's C++ compiler builds for the host.

use super::*;
use crate::stream::ToHost;
use crate::wave::Width;
use std::fmt::Write as _;
use std::io::Write as _;
use std::mem::offset_of;
use std::process::{Command, Stdio};

/// Builds and runs `main`. The models' platform layer is the one that needs no GPU compiler.
fn output_of(main: &str) -> String {
    let (root, folder) = (env!("CARGO_MANIFEST_DIR"), tempfile::tempdir().unwrap());
    let program = folder.path().join("handles");
    let mut compiler = Command::new(std::env::var_os("CXX").unwrap_or("c++".into()))
        .args(["-std=c++17", "-DWAVEQUEUE_PLATFORM=\"loom_platform.hpp\"", "-xc++", "-"])
        .args([format!("-I{root}/include"), format!("-I{root}/tests/header/cpp")])
        .arg("-o")
        .arg(&program)
        .stdin(Stdio::piped())
        .spawn()
        .expect("this test needs a C++ compiler");
    let source = format!(
        "#include <cstddef>\n#include <cstdio>\n#include <wavequeue/wavequeue.hpp>\n\
         using namespace wavequeue;\nstruct Item {{ u32 words[3]; }};\n\
         struct Large {{ u32 words[256]; }};\nint main() {{\n{main}}}\n"
    );
    compiler.stdin.take().unwrap().write_all(source.as_bytes()).unwrap();
    assert!(compiler.wait().unwrap().success(), "the header does not compile");
    String::from_utf8(Command::new(program).output().unwrap().stdout).unwrap()
}

type Item = [u32; 3];

/// C++ expressions, each with the value that Rust has for it.
#[derive(Default)]
struct Claims(Vec<(String, u64)>);

impl Claims {
    fn add(&mut self, expression: String, value: usize) {
        self.0.push((expression, value as u64));
    }

    fn add_words(&mut self, handle: &str, words: &[u64]) {
        for (index, &word) in words.iter().enumerate() {
            let read = format!("u64 w; __builtin_memcpy(&w, (char*)&h + 8 * {index}, 8);");
            self.0.push((format!("[] {{ auto h = {handle}; {read} return w; }}()"), word));
        }
    }

    fn check(self) {
        let (mut main, mut expected) = (String::new(), String::new());
        for (expression, value) in self.0 {
            writeln!(main, r#"printf("{expression} = %llu\n", u64({expression}));"#).unwrap();
            writeln!(expected, "{expression} = {value}").unwrap();
        }
        let found = output_of(&main);
        found.lines().zip(expected.lines()).for_each(|(cpp, rust)| assert_eq!(cpp, rust));
        assert_eq!(found.lines().count(), expected.lines().count());
    }
}

#[test]
fn every_handle_has_the_headers_size_and_field_offsets() {
    let mut claims = Claims::default();
    macro_rules! claim {
        ($rust:ident is $cpp:literal: $($field:ident)*) => {
            claims.add(format!("sizeof({})", $cpp), size_of::<$rust>());
            claims.add(format!("alignof({})", $cpp), align_of::<$rust>());
            $(claims.add(
                format!("offsetof({}, {})", $cpp, stringify!($field)),
                offset_of!($rust, $field),
            );)*
        };
    }
    claim!(Queue is "Queue<Item>":);
    claim!(Queue is "Queue<Item>::Ring": tail head end request stamps slots laps);
    claim!(TryQueue is "TryQueue<Item>": ring room stock);
    claim!(StreamProducer is "StreamProducer<Item>":
        tail credit last cursor aborted end stamps slots laps);
    claim!(StreamProducer is "StreamProducer<Item, Relaxed>":);
    claim!(StreamConsumer is "StreamConsumer<Item>": head arrived mirror end words receipts laps);
    claim!(Pool is "Pool<Item>": state ring holders cells capacity width laps);
    claim!(Heap is "Heap": map data pages);
    claims.check();
}

#[test]
fn queues_and_pools_lie_where_the_header_puts_them() {
    let (mut claims, width) = (Claims::default(), Width::WAVE32);
    claims.add("Queue<Item>::bytes(256)".into(), Queue::bytes::<Item>(256).unwrap());
    claims.add("TryQueue<Item>::bytes(256)".into(), TryQueue::bytes::<Item>(256).unwrap());
    claims.add("Queue<Large>::bytes(256)".into(), Queue::bytes::<[u32; 256]>(256).unwrap());
    claims.add("detail::tickets_bytes".into(), ToHost::<Item>::new(128).unwrap().device_bytes());
    claims.add("Pool<Item>::bytes(5, 32)".into(), Pool::bytes::<Item>(5, width).unwrap());
    let queue = Queue::at::<Item>(1024, 256).unwrap();
    claims.add_words("Queue<Item>::at((void*)1024, 256)", queue.as_words());
    let queue = TryQueue::at::<Item>(1024, 256).unwrap();
    claims.add_words("TryQueue<Item>::at((void*)1024, 256)", queue.as_words());
    let pool = Pool::at::<Item>(1024, 5, width).unwrap();
    claims.add_words("Pool<Item>::at((void*)1024, 5, 32)", pool.as_words());
    claims.check();
}

#[test]
fn a_bad_address_or_capacity_is_named() {
    let message = |address, capacity| Queue::at::<u32>(address, capacity).unwrap_err().to_string();
    assert!(message(0x1040, 128).contains("0x1040, which is null or not aligned"));
    assert!(message(0, 128).contains("null"));
    assert!(message(1024, 1000).contains("power of two from 128 to 2^30, not 1000"));
}

//! The `scan` example, as a user runs it.

use std::ffi::OsStr;
use std::io::{BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::sync::LazyLock;
use std::thread;
use tempfile::NamedTempFile;

static SCAN: LazyLock<PathBuf> = LazyLock::new(|| build(&[]));

/// `cargo test --test scan` builds no example.
fn build(options: &[&str]) -> PathBuf {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["build", "--example=scan", "--message-format=json"]).args(options);
    let built = cargo.current_dir(env!("CARGO_MANIFEST_DIR")).output().unwrap();
    assert!(built.status.success(), "{}", String::from_utf8_lossy(&built.stderr));
    let messages = String::from_utf8(built.stdout).unwrap();
    let path = messages.rsplit_once(r#""executable":""#).unwrap().1.split('"').next().unwrap();
    path.replace(r"\\", r"\").into()
}

fn scan(pattern: impl AsRef<OsStr>, file: impl AsRef<Path>) -> Command {
    let mut command = Command::new(&*SCAN);
    command.arg(pattern).arg(file.as_ref()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

fn file_of(text: &[u8]) -> NamedTempFile {
    let mut file = NamedTempFile::new().unwrap();
    file.write_all(text).unwrap();
    file
}

fn offsets(output: Output) -> Vec<usize> {
    let summary = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.success(), "{summary}");
    let lines = String::from_utf8(output.stdout).unwrap();
    let mut offsets: Vec<usize> = lines.lines().map(|line| line.parse().unwrap()).collect();
    assert!(summary.starts_with(&format!("{} matches", offsets.len())), "{summary}");
    assert!(summary.ends_with("MB/s\n") && summary.lines().count() == 1, "{summary}");
    offsets.sort_unstable();
    offsets
}

fn found(pattern: impl AsRef<OsStr>, text: &[u8]) -> Vec<usize> {
    offsets(scan(pattern, file_of(text).path()).output().unwrap())
}

fn complaint(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.code() == Some(1) && output.stdout.is_empty());
    String::from_utf8(output.stderr).unwrap()
}

#[test]
fn overlaps_and_both_ends_count() {
    assert_eq!(found("aa", b"aaa-aa"), [0, 1, 4]);
    assert_eq!(found("whole", b"whole"), [0]);
}

#[test]
fn no_match_is_a_success() {
    for text in [&b"other text"[..], b"ne", b""] {
        assert_eq!(found("needle", text), []);
    }
}

#[test]
fn agrees_with_a_plain_search_across_waves_and_shares() {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut text: Vec<u8> = (0..(1 << 20) + 777).map(|_| rng.u8(b'a'..=b'b')).collect();
    text[(1 << 20) - 50..][..100].fill(b'a');
    for pattern in ["a", "abba", &"a".repeat(70)] {
        let expected = (0..text.len()).filter(|&at| text[at..].starts_with(pattern.as_bytes()));
        assert!(found(pattern, &text).into_iter().eq(expected), "{pattern}");
    }
}

#[cfg(unix)]
#[test]
fn any_bytes_work() {
    use std::os::unix::ffi::OsStrExt;
    assert_eq!(found(OsStr::from_bytes(b"\xff\n\x80"), b"\0\xff\n\x80\0\xff\n\x80"), [1, 5]);
}

#[cfg(unix)]
#[test]
fn reads_a_pipe() {
    let mut child = scan("b", "/dev/stdin").stdin(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(b"abcb").unwrap();
    assert_eq!(offsets(child.wait_with_output().unwrap()), [1, 3]);
}

#[test]
fn a_dash_is_the_standard_input() {
    let file = file_of(b"abcb");
    assert_eq!(offsets(scan("b", "-").stdin(file.reopen().unwrap()).output().unwrap()), [1, 3]);
    assert_eq!(offsets(scan("b", "-").stdin(Stdio::null()).output().unwrap()), []);
}

/// Each piece is sent only when the match that the last one completed has been printed, so every
/// match spans several chunks.
fn check_matches_across_chunks(command: impl Fn(&str) -> Command) {
    let mut child = command("abababa").stdin(Stdio::piped()).spawn().unwrap();
    let mut stdin = child.stdin.take().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    stdin.write_all(b"-ababa").unwrap();
    for offset in (1..40).step_by(2) {
        stdin.write_all(b"ba").unwrap();
        assert_eq!(lines.next().unwrap().unwrap(), offset.to_string());
    }
    drop(stdin);
    assert_eq!(lines.count(), 0);
    assert!(child.wait_with_output().unwrap().stderr.starts_with(b"20 matches in 46 bytes"));
}

/// Matches overlap all through the text, so some span every border, wherever it falls.
fn check_a_fast_pipe(command: impl Fn(&str) -> Command) {
    let (unit, count) = (format!("a{}", "-".repeat(99)), 50_000);
    let mut child = command(&format!("{unit}a")).stdin(Stdio::piped()).spawn().unwrap();
    let mut stdin = child.stdin.take().unwrap();
    thread::spawn(move || stdin.write_all(unit.repeat(count).as_bytes()));
    let found = offsets(child.wait_with_output().unwrap());
    assert!(found.into_iter().eq((0..count - 1).map(|index| index * 100)));
}

#[test]
fn a_slow_pipes_matches_come_at_once_and_span_chunks() {
    check_matches_across_chunks(|pattern| scan(pattern, "-"));
}

#[test]
fn a_fast_pipe_gives_each_match_once() {
    check_a_fast_pipe(|pattern| scan(pattern, "-"));
}

/// `WAVEQUEUE_SCAN` names a build with the feature `cuda`, for a machine that has no cargo.
#[test]
#[ignore = "needs a GPU"]
fn a_gpu_reads_pipes_too() {
    // A release build, so that it does not replace the program that the other tests run.
    let built = || build(&["--release", "--features=cuda"]);
    let program = std::env::var_os("WAVEQUEUE_SCAN").map_or_else(built, PathBuf::from);
    let on_gpu = |pattern: &str| {
        let mut command = Command::new(&program);
        command.args(["--device=cuda", pattern, "-"]).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    };
    check_matches_across_chunks(on_gpu);
    check_a_fast_pipe(on_gpu);
}

#[cfg(target_os = "linux")]
#[test]
fn a_long_pipe_takes_bounded_memory() {
    const MIB: usize = 1 << 20;
    let mut child = scan("b", "-").stdin(Stdio::piped()).spawn().unwrap();
    let (mut stdin, block) = (child.stdin.take().unwrap(), vec![b'a'; MIB]);
    (0..48).for_each(|_| stdin.write_all(&block).unwrap());
    let status = std::fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap();
    let peak = status.split_once("VmHWM:").unwrap().1.split_whitespace().next().unwrap();
    assert!(peak.parse::<usize>().unwrap() * 1024 < 24 * MIB, "{peak} KiB");
    stdin.write_all(b"b").unwrap();
    drop(stdin);
    assert_eq!(offsets(child.wait_with_output().unwrap()), [48 * MIB]);
}

#[test]
fn a_closed_output_ends_it_while_its_input_stays_open() {
    let mut child = scan("a", "-").stdin(Stdio::piped()).spawn().unwrap();
    drop(child.stdout.take());
    let mut stdin = child.stdin.take().unwrap();
    stdin.write_all(b"a").unwrap();
    assert!(child.wait().unwrap().success());
}

#[test]
fn a_closed_pipe_ends_it_quietly() {
    let file = file_of(&vec![b'a'; 1 << 22]);
    let mut child = scan("a", file.path()).spawn().unwrap();
    child.stdout.take().unwrap().read_exact(&mut [0; 16]).unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(0), vec![]));
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_is_reported() {
    let full = std::fs::File::options().write(true).open("/dev/full").unwrap();
    assert!(complaint(scan("a", file_of(b"a").path()).stdout(full)).contains("No space"));
}

#[test]
fn bad_input_is_named() {
    let (file, folder) = (file_of(b"text"), tempfile::tempdir().unwrap());
    assert!(complaint(&mut scan("", file.path())).contains("the pattern is empty"));
    for path in [folder.path(), &folder.path().join("missing")] {
        assert!(
            complaint(&mut scan("a", path)).contains(&format!("cannot read {}", path.display()))
        );
    }
    assert!(complaint(scan("a", file.path()).arg("--device=cuda")).contains("--features cuda"));
}

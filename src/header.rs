//! The C++ device header, as text. Every file under `include/wavequeue` is listed here.

macro_rules! files {
    ($($name:literal,)*) => {
        &[$(($name, include_str!(concat!("../include/wavequeue/", $name))),)*]
    };
}

const FILES: &[(&str, &str)] = files![
    "copy.hpp",
    "deadline.hpp",
    "group.hpp",
    "heap.hpp",
    "host.hpp",
    "host_blocks.hpp",
    "host_consumer.hpp",
    "host_control.hpp",
    "host_from_device.hpp",
    "host_pace.hpp",
    "host_slots.hpp",
    "host_to_device.hpp",
    "host_wait.hpp",
    "mirror.hpp",
    "outcome.hpp",
    "platform.hpp",
    "platform_cuda.hpp",
    "platform_hip.hpp",
    "platform_host.hpp",
    "platform_none.hpp",
    "pool.hpp",
    "queue.hpp",
    "ring.hpp",
    "seed.hpp",
    "slot.hpp",
    "stream_consumer.hpp",
    "stream_producer.hpp",
    "stream_slots.hpp",
    "tickets.hpp",
    "try_queue.hpp",
    "wait.hpp",
    "wavequeue.hpp",
];

/// The whole of `<wavequeue/wavequeue.hpp>` as one text, for a build script to write out or a
/// run-time compiler to include.
///
/// ```
/// assert!(wavequeue::device_header().contains("namespace wavequeue"));
/// ```
#[must_use]
pub fn device_header() -> String {
    let mut header = String::new();
    append("wavequeue.hpp", &mut FILES.to_vec(), &mut header);
    header
}

/// Appends a file if it is still `unused`, with the files that it includes in their places.
fn append(name: &str, unused: &mut Vec<(&str, &str)>, header: &mut String) {
    let Some(index) = unused.iter().position(|file| file.0 == name) else { return };
    for line in unused.swap_remove(index).1.lines() {
        match line.strip_prefix("#include \"").and_then(|rest| rest.strip_suffix('"')) {
            Some(included) => append(included, unused, header),
            None => header.extend([line, "\n"]),
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_file_is_in_the_header_once() {
        let header = super::device_header();
        let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/include/wavequeue");
        for file in std::fs::read_dir(folder).unwrap() {
            let text = std::fs::read_to_string(file.unwrap().path()).unwrap();
            let guard = text.lines().find(|line| line.starts_with("#ifndef")).unwrap();
            assert_eq!(header.lines().filter(|line| *line == guard).count(), 1, "{guard}");
        }
    }
}

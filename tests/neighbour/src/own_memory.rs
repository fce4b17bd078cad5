//! Ends and handles over the program's own memory, through cudarc's launch.

use crate::{Program, grid};
use cudarc::driver::PushKernelArg;
use std::thread;
use std::time::Duration;
use wavequeue::stream::{Blocks, Consumer, ToDevice, ToHost};
use wavequeue::wave::Width;
use wavequeue::{Refusal, device};

fn blocks(program: &Program, pinned_bytes: usize, device_bytes: usize) -> Blocks {
    let (pinned, pinned_on_device) = program.pinned(pinned_bytes);
    Blocks { pinned, pinned_on_device, device: program.zeroes(device_bytes) }
}

fn to_host(program: &Program) -> (device::StreamProducer, Consumer<u32>) {
    let layout = ToHost::new(128).unwrap();
    let blocks = blocks(program, layout.pinned_bytes(), layout.device_bytes());
    // SAFETY: the blocks are this stream's alone, and are never freed.
    unsafe { layout.at(blocks, ()) }.unwrap()
}

#[test]
#[ignore = "needs a GPU"]
fn every_handle_goes_through_cudarcs_launch() {
    let program = Program::get();
    let layout = ToDevice::<u32>::new(128).unwrap();
    let blocks = blocks(&program, layout.pinned_bytes(), layout.device_bytes());
    // SAFETY: the blocks are this stream's alone, and are never freed.
    let ((mut tx, input), (out, mut rx)) =
        (unsafe { layout.at(blocks, ()) }.unwrap(), to_host(&program));
    let memory = program.zeroes(device::TryQueue::bytes::<u32>(128).unwrap());
    let queue = device::TryQueue::at::<u32>(memory, 128).unwrap();
    let memory = program.zeroes(device::Pool::bytes::<u32>(1, Width::WAVE32).unwrap());
    let pool = device::Pool::at::<u32>(memory, 1, Width::WAVE32).unwrap();

    let kernel = program.module.load_function("serve").unwrap();
    let mut launch = program.stream.launch_builder(&kernel);
    launch.arg(input.as_words()).arg(queue.as_words()).arg(pool.as_words()).arg(out.as_words());
    // SAFETY: these are the kernel's parameters.
    unsafe { launch.launch(grid(1, 1)) }.unwrap();
    let end = program.stream.record_event(None).unwrap();
    rx.close_when(move || end.try_is_complete().map_err(|_| Refusal::Deserted));

    for first in (0..300).step_by(100) {
        tx.push_slice(&Vec::from_iter(first..first + 100)).unwrap();
        assert!(rx.iter().take(100).eq((first..first + 100).map(|item| 2 * item)));
    }
    tx.close();
    assert_eq!((rx.iter().count(), rx.ending()), (0, Some(Refusal::Closed)));
}

#[test]
#[ignore = "needs a GPU"]
fn a_proxy_that_starts_before_the_launch_gets_every_item() {
    let program = Program::get();
    let (out, mut rx) = to_host(&program);
    let proxy = thread::spawn(move || rx.iter().take(1056).sum::<u32>());
    thread::sleep(Duration::from_millis(5));
    let kernel = program.module.load_function("count_up").unwrap();
    // SAFETY: this is the kernel's parameter.
    unsafe { program.stream.launch_builder(&kernel).arg(out.as_words()).launch(grid(33, 32)) }
        .unwrap();
    assert_eq!(proxy.join().unwrap(), (0..1056).sum());
    program.stream.synchronize().unwrap();
}

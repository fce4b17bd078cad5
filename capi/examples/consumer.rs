//! Makes two segments, starts the program from `producer.c` with their names, and checks all that it
//! sends.

use std::error::Error;
use std::process::{self, Command};
use std::{env, thread};
use wavequeue::shm::{self, MessageSegment, Segment};
use wavequeue::{Consumer, Refusal, message};

fn main() -> Result<(), Box<dyn Error>> {
    let program = env::args_os().nth(1).ok_or("usage: consumer PRODUCER")?;
    let names = ["commands", "messages"].map(|kind| format!("{kind}-{}", process::id()));
    let commands = Segment::<[u32; 3]>::create(&names[0], 100)?.consumer()?;
    let messages = MessageSegment::create(&names[1], 4096)?.consumer()?;

    let consumer = thread::spawn(move || (read_commands(&commands), read_messages(&messages)));
    let status = Command::new(program).args(&names).status();
    names.iter().try_for_each(|name| shm::remove(name))?;
    if !status?.success() {
        return Err("the producer failed".into());
    }
    let (commands, messages) = consumer.join().map_err(|_| "the producer sent something wrong")?;
    println!("{commands} commands and {messages} messages came from C, whole and in order");
    Ok(())
}

fn read_commands(rx: &Consumer<[u32; 3]>) -> usize {
    let check =
        |(command, number): ([u32; 3], u32)| assert_eq!(command, [number, number * 8, !number]);
    rx.iter().zip(1..).map(check).count()
}

fn read_messages(rx: &message::Consumer) -> usize {
    let lens = (0..).flat_map(|len| std::iter::repeat_n(len, 1 + len % 2));
    let check = |len: usize| match rx.read() {
        Err(Refusal::Closed) => false,
        message => {
            assert_eq!(*message.unwrap(), vec![len as u8; len]);
            true
        }
    };
    lens.map(check).take_while(|&came| came).count()
}

//! One thread serves three clients and a queue of orders, and sleeps while all four are idle.

use std::error::Error;
use std::thread;
use wavequeue::{Consumer, Producer, Refusal, Select};

const CLIENTS: u64 = 3;
const REQUESTS: u64 = 1000;

enum Order {
    /// Asks how many requests have been answered.
    Report(Producer<u64>),
    Stop,
}

/// The server's ends of one client's two queues.
struct Connection {
    requests: Consumer<u64>,
    replies: Producer<u64>,
}

/// Answers each request with its square.
fn serve(connections: &[Connection], orders: &Consumer<Order>) -> Result<(), Refusal> {
    let mut select = Select::new();
    for connection in connections {
        select.consumer(&connection.requests);
    }
    select.consumer(orders);
    let mut answered = 0;
    loop {
        let index = select.ready()?;
        if let Some(Connection { requests, replies }) = connections.get(index) {
            match requests.try_pop() {
                // A client that leaves its replies unread loses them, and holds nobody up.
                Ok(number) => answered += u64::from(replies.try_push(number * number).is_ok()),
                // A closed queue is ready for ever, so it must go.
                Err(Refusal::Closed) => _ = select.remove(index),
                Err(_) => {}
            }
        } else {
            match orders.try_pop() {
                Ok(Order::Report(to)) => _ = to.try_push(answered),
                Ok(Order::Stop) | Err(Refusal::Closed) => return Ok(()),
                Err(_) => {}
            }
        }
    }
}

fn connect(first: u64) -> (Connection, thread::JoinHandle<()>) {
    let ((tx, requests), (replies, rx)) = (wavequeue::bounded(1), wavequeue::bounded(1));
    let client = thread::spawn(move || {
        for number in first..first + REQUESTS {
            tx.push(number).expect("the server is running");
            assert_eq!(rx.pop(), Ok(number * number));
        }
    });
    (Connection { requests, replies }, client)
}

fn main() -> Result<(), Box<dyn Error>> {
    let (connections, clients): (Vec<_>, Vec<_>) =
        (0..CLIENTS).map(|client| connect(client * REQUESTS)).unzip();
    let (control, orders) = wavequeue::bounded(1);
    let server = thread::spawn(move || serve(&connections, &orders));
    clients.into_iter().for_each(|client| client.join().expect("a client had a wrong reply"));

    let (to, report) = wavequeue::bounded(1);
    control.push(Order::Report(to))?;
    let answered = report.pop()?;
    assert_eq!(answered, CLIENTS * REQUESTS);
    control.push(Order::Stop)?;
    server.join().expect("the server panicked")?;
    println!("answered {answered} requests from {CLIENTS} clients");
    Ok(())
}

// A function that now and then panics. It prints how long each call took.
use std::{panic, thread::sleep, time::Duration, time::Instant};

#[inline(never)]
fn handle(i: u32) {
    sleep(Duration::from_millis(2));
    assert!(i % 4 != 0);
}

fn main() {
    panic::set_hook(Box::new(|_| {}));
    for i in 0..20 {
        let start = Instant::now();
        let _ = panic::catch_unwind(|| handle(i));
        println!("{}", start.elapsed().as_nanos());
        sleep(Duration::from_millis(2));
    }
}

// Waits under a method, an inlined function and a closure.
mod store {
    pub struct Table;

    #[inline(always)]
    fn rest(action: &dyn Fn()) {
        std::hint::spin_loop();
        unsafe { std::ptr::read_volatile(&action)() };
        std::hint::spin_loop();
    }

    impl Table {
        #[inline(never)]
        pub fn insert(&self) {
            rest(&|| {
                std::thread::sleep(std::time::Duration::from_millis(50));
                std::hint::spin_loop();
            });
        }
    }
}

fn main() {
    store::Table.insert();
    std::hint::spin_loop();
}

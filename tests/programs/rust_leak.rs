//! Leaks from a generic method in a module.
mod cache {
    pub struct Store<T>(pub T);

    impl<T: Copy> Store<T> {
        #[inline(never)]
        pub fn remember(&self) -> &'static mut [T; 50] {
            Box::leak(Box::new([self.0; 50])) /* @leak */
        }
    }
}

fn main() {
    for round in 0..100u64 {
        let block = cache::Store(round).remember();
        unsafe { std::ptr::read_volatile(&block.as_ptr()) };
    }
}

//! Keeps page faults few, and gives large buffers back. At a thousand nodes as at a million, faults would otherwise
//! take a third of the time. All of it is for Linux; elsewhere the system's allocator works alone.

const LARGE: usize = 4 << 20;

/// glibc maps fresh pages for each sizeable buffer until it has seen one of that size freed. After this, each stage
/// reuses the pages of the stage before it.
pub fn reuse_buffers() {
    drop(std::hint::black_box(Vec::<u8>::with_capacity(LARGE - 1)));
}

#[cfg(target_os = "linux")]
pub use linux::advise;

#[cfg(not(target_os = "linux"))]
pub fn advise(start: *mut u8, _: usize) -> *mut u8 {
    start
}

#[cfg(target_os = "linux")]
mod linux {
    use std::alloc::{GlobalAlloc, Layout, System};
    use std::ptr::null_mut;
    use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

    use super::LARGE;

    /// A virtual machine may hand each free block of a huge page's size back to its host. Getting one again takes
    /// longer than the small pages would, which lie between others and are never handed back.
    fn are_huge_pages_cheap() -> bool {
        static KNOWN: AtomicU8 = AtomicU8::new(0);
        if KNOWN.load(Relaxed) == 0 {
            // The order of those blocks, which is past the largest, 10, if none are reported.
            let order = std::fs::read_to_string("/sys/module/page_reporting/parameters/page_reporting_order");
            let are_reported = order.is_ok_and(|order| matches!(order.trim().parse(), Ok(0..=10u8)));
            KNOWN.store(if are_reported { 1 } else { 2 }, Relaxed);
        }
        KNOWN.load(Relaxed) == 2
    }

    /// Asks for huge pages under memory that is about to be filled.
    pub fn advise(start: *mut u8, size: usize) -> *mut u8 {
        if size >= LARGE && !start.is_null() && are_huge_pages_cheap() {
            // SAFETY: the advice changes no contents, and a range that does not suit it is only refused.
            unsafe {
                let offset = start.addr() % libc::sysconf(libc::_SC_PAGESIZE) as usize;
                libc::madvise(start.wrapping_sub(offset).cast(), size + offset, libc::MADV_HUGEPAGE);
            }
        }
        start
    }

    /// Maps each large buffer by itself. glibc would come to keep those of up to 32 MiB after they are freed.
    struct Mapping;

    #[global_allocator]
    static ALLOCATOR: Mapping = Mapping;

    #[inline]
    fn is_mapped(size: usize, layout: Layout) -> bool {
        size >= LARGE && layout.align() <= 4096
    }

    fn mapped(start: *mut libc::c_void, size: usize) -> *mut u8 {
        if start == libc::MAP_FAILED { null_mut() } else { advise(start.cast(), size) }
    }

    fn map(size: usize) -> *mut u8 {
        let (access, kind) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
        // SAFETY: a new anonymous mapping overlaps nothing.
        mapped(unsafe { libc::mmap(null_mut(), size, access, kind, -1, 0) }, size)
    }

    // SAFETY: a block's layout alone says whether it is a mapping, which starts on a page and is zeroed, or the
    // system allocator's. Each call goes to the one that made the block.
    unsafe impl GlobalAlloc for Mapping {
        #[inline]
        unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
            if is_mapped(layout.size(), layout) { map(layout.size()) } else { unsafe { System.alloc(layout) } }
        }

        #[inline]
        unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
            if is_mapped(layout.size(), layout) { map(layout.size()) } else { unsafe { System.alloc_zeroed(layout) } }
        }

        #[inline]
        unsafe fn realloc(&self, start: *mut u8, layout: Layout, size: usize) -> *mut u8 {
            match (is_mapped(layout.size(), layout), is_mapped(size, layout)) {
                (false, false) => unsafe { System.realloc(start, layout, size) },
                (true, true) => {
                    mapped(unsafe { libc::mremap(start.cast(), layout.size(), size, libc::MREMAP_MAYMOVE) }, size)
                }
                _ => unsafe {
                    let moved = self.alloc(Layout::from_size_align_unchecked(size, layout.align()));
                    if !moved.is_null() {
                        moved.copy_from_nonoverlapping(start, layout.size().min(size));
                        self.dealloc(start, layout);
                    }
                    moved
                },
            }
        }

        #[inline]
        unsafe fn dealloc(&self, start: *mut u8, layout: Layout) {
            if is_mapped(layout.size(), layout) {
                unsafe { libc::munmap(start.cast(), layout.size()) };
            } else {
                unsafe { System.dealloc(start, layout) }
            }
        }
    }
}

//! Keeps page faults few. At a thousand nodes as at a million, they would otherwise take a third of the time.

use std::alloc::{GlobalAlloc, Layout, System};

const HUGE: usize = 4 << 20;

struct HugePages;

#[global_allocator]
static ALLOCATOR: HugePages = HugePages;

/// glibc maps fresh pages for each large buffer until it has seen one of that size freed. After this, each stage
/// reuses the pages of the stage before it.
pub fn reuse_buffers() {
    drop(std::hint::black_box(Vec::<u8>::with_capacity(HUGE - 1)));
}

/// Asks for huge pages under memory that is about to be filled. Only Linux takes the hint.
#[inline]
pub fn advise(start: *mut u8, size: usize) -> *mut u8 {
    #[cfg(target_os = "linux")]
    if size >= HUGE && !start.is_null() {
        // SAFETY: the advice changes no contents, and a range that does not suit it is only refused.
        unsafe {
            let offset = start.addr() % libc::sysconf(libc::_SC_PAGESIZE) as usize;
            libc::madvise(start.wrapping_sub(offset).cast(), size + offset, libc::MADV_HUGEPAGE);
        }
    }
    let _ = size;
    start
}

// SAFETY: every call goes to the system's allocator unchanged.
unsafe impl GlobalAlloc for HugePages {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        advise(unsafe { System.alloc(layout) }, layout.size())
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        advise(unsafe { System.alloc_zeroed(layout) }, layout.size())
    }

    #[inline]
    unsafe fn realloc(&self, start: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        advise(unsafe { System.realloc(start, layout, size) }, size)
    }

    #[inline]
    unsafe fn dealloc(&self, start: *mut u8, layout: Layout) {
        unsafe { System.dealloc(start, layout) }
    }
}

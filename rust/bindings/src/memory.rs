//! Keeps page faults few, and gives large buffers back. At a thousand nodes as at a million, faults would otherwise
//! take a third of the time. All of it is for Linux; elsewhere the system's allocator works alone.

const LARGE: usize = 4 << 20;

/// glibc maps fresh pages for each sizeable buffer until it has seen one of that size freed. After this, each stage
/// reuses the pages of the stage before it.
pub fn set_up() {
    drop(std::hint::black_box(Vec::<u8>::with_capacity(LARGE - 1)));
    #[cfg(target_os = "linux")]
    edgewise_core::pages::set_populate(linux::populate);
}

#[cfg(target_os = "linux")]
mod linux {
    use std::alloc::{GlobalAlloc, Layout, System};
    use std::ffi::c_void;
    use std::ptr::null_mut;
    use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

    use rustix::mm::{self, Advice, MapFlags, MremapFlags, ProtFlags};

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

    fn advise(start: *const u8, size: usize, advice: Advice) {
        let offset = start.addr() % rustix::param::page_size();
        // SAFETY: neither kind of advice changes any contents, and a range that does not suit it is only refused.
        _ = unsafe { mm::madvise(start.wrapping_sub(offset).cast_mut().cast(), size + offset, advice) };
    }

    fn ask_for_huge_pages(start: *const u8, size: usize) {
        if size >= LARGE && are_huge_pages_cheap() {
            advise(start, size, Advice::LinuxHugepage);
        }
    }

    /// For memory that is about to be filled, also if it is Python's.
    pub fn populate(start: *const u8, size: usize) {
        ask_for_huge_pages(start, size);
        advise(start, size, Advice::LinuxPopulateWrite);
    }

    /// Maps each large buffer by itself. glibc would come to keep those of up to 32 MiB after they are freed.
    struct Mapping;

    #[global_allocator]
    static ALLOCATOR: Mapping = Mapping;

    #[inline]
    fn is_mapped(layout: Layout) -> bool {
        layout.size() >= LARGE && layout.align() <= 4096
    }

    /// The start of a mapping that was just made or moved, or null if that failed.
    fn start_of(mapping: rustix::io::Result<*mut c_void>, size: usize) -> *mut u8 {
        let Ok(start) = mapping else { return null_mut() };
        ask_for_huge_pages(start.cast(), size);
        start.cast()
    }

    #[inline(always)]
    fn allocate(layout: Layout, is_zeroed: bool) -> *mut u8 {
        if layout.size() == 0 {
            return null_mut();
        }
        // SAFETY: a new anonymous mapping overlaps nothing, and the size is not zero.
        unsafe {
            if is_mapped(layout) {
                let access = ProtFlags::READ | ProtFlags::WRITE;
                start_of(mm::mmap_anonymous(null_mut(), layout.size(), access, MapFlags::PRIVATE), layout.size())
            } else if is_zeroed {
                System.alloc_zeroed(layout)
            } else {
                System.alloc(layout)
            }
        }
    }

    // SAFETY: a block's layout alone says whether it is a mapping, which starts on a page and is zeroed, or the
    // system allocator's. Each call goes to the one that made the block.
    unsafe impl GlobalAlloc for Mapping {
        #[inline]
        unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
            allocate(layout, false)
        }

        #[inline]
        unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
            allocate(layout, true)
        }

        #[inline]
        unsafe fn realloc(&self, start: *mut u8, old: Layout, size: usize) -> *mut u8 {
            // SAFETY: the caller gives a live block with its layout, and a size that suits its alignment.
            unsafe {
                let new = Layout::from_size_align_unchecked(size, old.align());
                if !is_mapped(old) && !is_mapped(new) {
                    return System.realloc(start, old, size);
                }
                if is_mapped(old) && is_mapped(new) {
                    return start_of(mm::mremap(start.cast(), old.size(), size, MremapFlags::MAYMOVE), size);
                }
                let moved = self.alloc(new);
                if !moved.is_null() {
                    moved.copy_from_nonoverlapping(start, old.size().min(size));
                    self.dealloc(start, old);
                }
                moved
            }
        }

        #[inline]
        unsafe fn dealloc(&self, start: *mut u8, layout: Layout) {
            // SAFETY: the caller gives a live block with its layout.
            unsafe {
                if is_mapped(layout) {
                    _ = mm::munmap(start.cast(), layout.size());
                } else {
                    System.dealloc(start, layout);
                }
            }
        }
    }
}
